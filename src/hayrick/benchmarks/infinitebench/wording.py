"""Where ∞Bench's wording stands upstream: each entry's file, hash, line and column."""

from hayrick.core.sources import Upstream

UPSTREAM = Upstream(
    family="infinitebench",
    repository="OpenBMB/InfiniteBench",
    commit="88b3daa6989da2fbe0077170d7a3c84c25d5ae58",
    licence="MIT",
    credit="Zhang et al. (2024)",
)
_PLACES = {
    "passkey": (
        "src/prompt.py",
        "a1d265268f61d448425d7bc1193f7be3adddbdf24e9a439013c47aeced7d25ac",
        (2, 15),
    ),
    "number_string": (
        "src/prompt.py",
        "7f84f8637ed441f6471fec8299e9a72c70957d6251f5fcdc11b9dde20bf5c08f",
        (3, 21),
    ),
    "kv_retrieval": (
        "src/prompt.py",
        "afa97419dd69cd749842c629df9555857891cab7f7d794fe1c5c904da23d2515",
        (4, 20),
    ),
    "longbook_qa_eng": (
        "src/prompt.py",
        "3d0b2296b8712aaa5cae7cf466c26a97e150fc127e56bd681ccf3284978577bb",
        (6, 23),
    ),
    "longbook_choice_eng": (
        "src/prompt.py",
        "7df117e8c610080b33e372b84964300d4b1c208c934fa9c7ba95194c19330716",
        (7, 27),
    ),
    "longbook_sum_eng": (
        "src/prompt.py",
        "73463436d5d11a9a73af4f1c08551b2641c51018f1077c9716cd2499bbb2efb5",
        (8, 24),
    ),
    "longbook_qa_chn": (
        "src/prompt.py",
        "751d02a1547551de554110d994ed46cf0225f5b84e819f38475616d951ab9df5",
        (9, 23),
    ),
    "math_find": (
        "src/prompt.py",
        "df2334891e94023ef2eb94f6ca9632e59b31075b0fd5eef9f7e26d4de8ad3a43",
        (10, 17),
    ),
    "code_run": (
        "src/prompt.py",
        "e566fbaa9fa7dbcbeb3c6ec70ae09894a0410f73979cad510e06105dafeeff8a",
        (12, 16),
    ),
    "code_debug": (
        "src/prompt.py",
        "94ffaeb0375fe01b1e1d49b43e458b80a7981f0e33f09f1b1b1a02513996a88b",
        (13, 18),
    ),
    "longdialogue_qa_eng": (
        "src/prompt.py",
        "f6dadd7709f11572ba0338b7cd9de636a7094fe9aeef902ceb3d5c869089185f",
        (14, 27),
    ),
    "system": (
        "src/eval_utils.py",
        "11ec99cfa6e6f58a352f4aee9cdb6d96e2eca86d437158f18efc6d4fe5909b07",
        (272, 27),
    ),
    "math_calc_system": (
        "src/eval_utils.py",
        "63ab8ca3b783bf1b64193f3f85379d498cbd735449cf4677fcc1b96f7d81f18a",
        (95, 15),
    ),
    "math_calc_demo_input": (
        "src/eval_utils.py",
        "3911b37a2872227fd32f2fc8751b2604aaa94add1e7929798746018c2ec1a9da",
        (264, 40),
    ),
    "math_calc_demo_output": (
        "src/eval_utils.py",
        "d83ed25c9e706f09a89c5546da928a19a8ba5030206cfbfe5ac7dd8bbce58e76",
        (265, 42),
    ),
    "math_find_question": (
        "src/eval_utils.py",
        "d38fe196610db2ef3d30315b45b7dfd2737a6e29b8a97fd00400444e04a8022f",
        (209, 17),
    ),
}
WORDING = UPSTREAM.table(_PLACES)
