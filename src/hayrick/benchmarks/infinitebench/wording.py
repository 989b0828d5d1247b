"""The upstream file, line, column and SHA-256 of each of ∞Bench's prompt texts."""

from hayrick.core.sources import Upstream

UPSTREAM = Upstream(
    family="infinitebench",
    repository="OpenBMB/InfiniteBench",
    commit="88b3daa6989da2fbe0077170d7a3c84c25d5ae58",
    licence="MIT",
    credit="Zhang et al. (2024)",
)
WORDING = UPSTREAM.table("""
[src/prompt.py]
passkey               2:15    a1d265268f61d448425d7bc1193f7be3adddbdf24e9a439013c47aeced7d25ac
number_string         3:21    7f84f8637ed441f6471fec8299e9a72c70957d6251f5fcdc11b9dde20bf5c08f
kv_retrieval          4:20    afa97419dd69cd749842c629df9555857891cab7f7d794fe1c5c904da23d2515
longbook_qa_eng       6:23    3d0b2296b8712aaa5cae7cf466c26a97e150fc127e56bd681ccf3284978577bb
longbook_choice_eng   7:27    7df117e8c610080b33e372b84964300d4b1c208c934fa9c7ba95194c19330716
longbook_sum_eng      8:24    73463436d5d11a9a73af4f1c08551b2641c51018f1077c9716cd2499bbb2efb5
longbook_qa_chn       9:23    751d02a1547551de554110d994ed46cf0225f5b84e819f38475616d951ab9df5
math_find             10:17   df2334891e94023ef2eb94f6ca9632e59b31075b0fd5eef9f7e26d4de8ad3a43
code_run              12:16   e566fbaa9fa7dbcbeb3c6ec70ae09894a0410f73979cad510e06105dafeeff8a
code_debug            13:18   94ffaeb0375fe01b1e1d49b43e458b80a7981f0e33f09f1b1b1a02513996a88b
longdialogue_qa_eng   14:27   f6dadd7709f11572ba0338b7cd9de636a7094fe9aeef902ceb3d5c869089185f
[src/eval_utils.py]
system                272:27  11ec99cfa6e6f58a352f4aee9cdb6d96e2eca86d437158f18efc6d4fe5909b07
math_calc_system      95:15   63ab8ca3b783bf1b64193f3f85379d498cbd735449cf4677fcc1b96f7d81f18a
math_calc_demo_input  264:40  3911b37a2872227fd32f2fc8751b2604aaa94add1e7929798746018c2ec1a9da
math_calc_demo_output 265:42  d83ed25c9e706f09a89c5546da928a19a8ba5030206cfbfe5ac7dd8bbce58e76
math_find_question    209:17  d38fe196610db2ef3d30315b45b7dfd2737a6e29b8a97fd00400444e04a8022f
""")
