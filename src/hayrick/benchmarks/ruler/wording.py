"""The upstream file, line, column and SHA-256 of each of RULER's prompt texts."""

from hayrick.core.sources import Upstream

UPSTREAM = Upstream(
    family="ruler",
    repository="NVIDIA/RULER",
    commit="c3f5e3b4f87f97e048793bb510a3a6b19a46bf3a",
    licence="Apache-2.0",
    credit="Hsieh et al. (2024), NVIDIA",
)
WORDING = UPSTREAM.table("""
[scripts/data/synthetic/constants.py]
niah_template      27:20   b373c00e238df12bea974d3fdc4ffebcc0f04600885640250040e3c27169216f
niah_answer_prefix 28:25   994f3a46e763414f630c39b097b66c4df6160ef1c5991817cfabee7bfee4ec19
vt_template        33:20   fcfaf2eab2bc3e35a119b13fe42e5902800291c4d6101c60be93ecf8b031fefa
vt_answer_prefix   34:25   4a4e9010ec4141a3706929569612af94bd4098ee660862395a73b0100e52c5a6
cwe_template       39:20   45fff5d17627b65ac12c8bf0e60380cbb05966878794a18ec394c2df9bea19b1
cwe_answer_prefix  40:25   8ee526599bbc73726f19bb07da106d143a194667cf52e08434c44ce652e08028
fwe_template       45:20   a0c7b873cf500d6ce65950a91baecd810ce34d151939da916a43fa5014178f9c
fwe_answer_prefix  46:25   9a72271c5762c96d9adbf480f21e621c5855e48cc029605c1c422135c4db7a92
qa_template        51:20   18a659c9723f24f172004ab1692ae88efaf0c07417b6d7326f813c7169011d28
qa_answer_prefix   52:25   255204f061d7e266f2aa1e50df08977c15a9c31b4cd8f3fbef0f96da93d564aa
[scripts/data/synthetic/niah.py]
needle             83:9    8b1728a938426e426c307f6c79fc57662c827cb42865cd1630410cd7009cf524
noise              89:15   c2fcf70de6081e6fb364c3e5e9a7c0a335a05837a0832ae7a33a1cfe7414bd09
[scripts/data/synthetic/qa.py]
qa_document        116:18  ce8bd2851618becfb57dffd626111f577bb4ba0d18e5704dcedcddd227c66098
""")
