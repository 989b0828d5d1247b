"""The upstream file, line, column and SHA-256 of each of HELMET's prompt texts."""

from hayrick.core.sources import Upstream

UPSTREAM = Upstream(
    family="helmet",
    repository="princeton-nlp/HELMET",
    commit="4526dfbdc512bd9ff721da336bff4e3e75ecfd27",
    licence="MIT",
    credit="Yen et al. (2025)",
)
WORDING = UPSTREAM.table("""
[data.py]
rag_user                 56:24   476c9e9268336377a23c21ac353e7b648ca737d95ec2f7ed317521ba040f3edb
rag_prefix               57:22   64f89cf423ee1a167e9c8142a340d7aaef3605a56c73d30275fbdd94d098e36c
rag_demo                 90:20   1b38c6a2e6a8dbbea837771ddd1b222d5705df1213191d44112348d187df6e0c
rag_passage              91:23   1deb2084d14128be9fdd69ccf03333b4705ed1198aa23bcc56b96b501077027f
json_kv_user             122:20  25551642cae952ec63e23625ac64b0b70ed9c0e7619e6df9e898d80d5691420e
json_kv_prefix           123:22  9f26c3129576c1911add4d702e58558a8934767b7aaa03b253e524cfde57d5dd
json_kv_demo             134:20  afc43d922905af2c65b01ef46de394c3e88ee41e99501cbaa7d021bc0a78f427
omission_notice          162:48  f68b9c126ced97a7eb1c2ba7e12687bc686697e7c1768ce9fd7289e9f05387ab
narrativeqa_user         185:20  c2d5faf4e03db5fa8ea35a8b86ce6d446ae1819082efeccba1e6a4f7ee4d9306
narrativeqa_prefix       186:22  64f89cf423ee1a167e9c8142a340d7aaef3605a56c73d30275fbdd94d098e36c
narrativeqa_demo_head    202:38  45f49089f5c92fbb9a482177d956b8980feff8ab7f02b148895e79e7e30edc9a
narrativeqa_demo_tail    202:209 fe18ac768a9ff008ef2f7031709d0a0870ef1adef351e97ce9f43e937ac14da0
multi_lexsum_user        222:20  ffdb9f17d1cdafcb0714694b225088435ec281dd9eb63762b80d99b57fa45f89
multi_lexsum_prefix      223:22  23e0248aa91fc8c0f7a07b66f41a991d47df3bac3cc311508f9d0e82220df719
multi_lexsum_demo_head   229:38  e1ba5c476a78215f1f7853797a3a49376dc265ec8815d05cbb49247bcc703b4d
multi_lexsum_demo        229:78  addbe8add890754c334817622e2e1c6d7a2bf96d3d5f078f01af17910170cb72
multi_lexsum_demo_tail   229:176 41645f2ce93e0e7ff58ecd4d7d64f2045c3af8d2db987403b6a2e1ad304bcc1f
rerank_user              263:20  448802253034df979c56b96febc3c7e1db7500eac10c9aa153c97a291e44c7f8
rerank_prefix            264:22  3fb115e548cf76f8fb610bffbd75163367fe1fffed6665dc6233f3628fe35624
rerank_passage_titled    295:27  b4c2ad075379b98b87878ddca38f3f6f117a5d2c407e86fd75aca0f1cb055b0d
rerank_passage           295:112 d88a4bca472d1265745dae4219a8f82358f46fac887d0ee1346d8e74ef65cfe9
icl_item                 420:20  d95fdcf48f017d92db90624fbb037d09b7ec2a95675e3c1b08f9100f439a587c
icl_user                 421:20  60f79f2cf83262474349b472ef8f43186f7ea5b09ca682705dbef68638617ccc
icl_prefix               422:22  efdf93f58c4a7b2224ac19e4221fcfdaf0f879de7217702bb7cae4b7c62fe0eb
ruler_multi_user         476:24  b373c00e238df12bea974d3fdc4ffebcc0f04600885640250040e3c27169216f
ruler_multi_prefix       477:26  b34f1d2c8a60870c839c07c4b2d649d57049da1d1e423edab3507d71059afcc5
ruler_single_user        479:24  c691fb1e2fb9eb3e2a6884fb5c5408e26917eea432b3ea232b2044ad9eec860e
ruler_single_prefix      480:26  7744f7303254e2162c296cd032e18ace6fb565115d23d5e181844f0c0c80fc09
cite_user                535:20  90e47cb9b680ede41bdae63d3dc76199c3ec55a074fd05224364db7913f187d8
cite_prefix              536:22  64f89cf423ee1a167e9c8142a340d7aaef3605a56c73d30275fbdd94d098e36c
infinitebench_qa_user    571:24  bf0e8dcc63d310f9c2b2b9d1310a549c00702b283ea0f1076970e70db9a916ef
infinitebench_qa_prefix  572:26  64f89cf423ee1a167e9c8142a340d7aaef3605a56c73d30275fbdd94d098e36c
infinitebench_qa_demo    622:19  e584c06ddd2650c238e25a76685ab9e9670c7febae48f2d52ea01812ad54193c
infinitebench_mc_user    575:24  ec29cc1ceb728b4fba956548dd7bab194b8c4390db293726b0f52e15322d9861
infinitebench_mc_prefix  576:26  64f89cf423ee1a167e9c8142a340d7aaef3605a56c73d30275fbdd94d098e36c
infinitebench_mc_options 611:22  69ef355674bcaaca457009bf6770891d078087264895a5fa057f888d2cf2a1bc
infinitebench_mc_demo    625:19  5db304dbec16c640429035c29a0ecde00b52ffa909843877448311222fc3879e
infinitebench_sum_user   603:24  db95d67bf325ca633fc9ba5f4d663e3073224557d6890af631b22807234789a6
infinitebench_sum_prefix 604:26  23e0248aa91fc8c0f7a07b66f41a991d47df3bac3cc311508f9d0e82220df719
infinitebench_demo_frame 629:24  a36c05ca9d2b7933ff6a08176422424614a9120ca9c5c0e1b1675ddbb82ade16
[scripts/eval_gpt4_longqa.py]
judge_narrativeqa        31:15   5e58473efe89277f4b60e33c4bc02f615fd0586df2130e648bc833eef855f46a
[scripts/eval_gpt4_summ.py]
judge_lexsum_fluency     18:15   1ae2a512ceda269aa9e72e315dc1abcda107f117461fdd7b62d2c20d086a5944
judge_book_fluency       37:20   1cdd25fa4ef5982bbd528c1ff37fcedc5aeb79167ad1359d0cae5afab293bc82
judge_lexsum_recall      55:14   18fbb46816b4f27396742966b6ed10ca97cab895aa6b482d3972b687c180a3d4
judge_book_recall        105:19  2716154035020275c959dece28b02b8f098b9c1384d520d2e3efd1479169625e
judge_lexsum_precision   216:17  977e320bea9a59567f5fbe23f74566d96940b946a23104c6d7d007e2989113af
judge_book_precision     253:22  98f9964803fa36d0fe75169ea2d90cd3f9dc6ff0e79302941bdc3c8c3ea782dc
[eval_alce.py]
nli_input                274:17  42457ff1bf89eccb5900e62d152d733aa9223957d3decdadcb429721c772fa7b
nli_document             332:19  4957e510e3bbc4369658a492e0ef2747336422347e437171f99e37c2fc7dc3eb
[prompts/asqa_revised.json]
asqa_prompt_file         whole   99ebb9d7371895dc352a7f9135ef9e84c3757a9d9d4ce2091b4e2b1d7c39299c
[prompts/qampari_revised.json]
qampari_prompt_file      whole   d73e184ec6d9fd6ba821ea1e537d2dec96be602aa693706862acc1b3d9586104
""")
