"""Where RULER's wording stands upstream: each entry's file, hash, line and column."""

from hayrick.core.sources import Upstream

UPSTREAM = Upstream(
    family="ruler",
    repository="NVIDIA/RULER",
    commit="c3f5e3b4f87f97e048793bb510a3a6b19a46bf3a",
    licence="Apache-2.0",
    credit="Hsieh et al. (2024), NVIDIA",
)
_PLACES = {
    "niah_template": (
        "scripts/data/synthetic/constants.py",
        "b373c00e238df12bea974d3fdc4ffebcc0f04600885640250040e3c27169216f",
        (27, 20),
    ),
    "niah_answer_prefix": (
        "scripts/data/synthetic/constants.py",
        "994f3a46e763414f630c39b097b66c4df6160ef1c5991817cfabee7bfee4ec19",
        (28, 25),
    ),
    "vt_template": (
        "scripts/data/synthetic/constants.py",
        "fcfaf2eab2bc3e35a119b13fe42e5902800291c4d6101c60be93ecf8b031fefa",
        (33, 20),
    ),
    "vt_answer_prefix": (
        "scripts/data/synthetic/constants.py",
        "4a4e9010ec4141a3706929569612af94bd4098ee660862395a73b0100e52c5a6",
        (34, 25),
    ),
    "cwe_template": (
        "scripts/data/synthetic/constants.py",
        "45fff5d17627b65ac12c8bf0e60380cbb05966878794a18ec394c2df9bea19b1",
        (39, 20),
    ),
    "cwe_answer_prefix": (
        "scripts/data/synthetic/constants.py",
        "8ee526599bbc73726f19bb07da106d143a194667cf52e08434c44ce652e08028",
        (40, 25),
    ),
    "fwe_template": (
        "scripts/data/synthetic/constants.py",
        "a0c7b873cf500d6ce65950a91baecd810ce34d151939da916a43fa5014178f9c",
        (45, 20),
    ),
    "fwe_answer_prefix": (
        "scripts/data/synthetic/constants.py",
        "9a72271c5762c96d9adbf480f21e621c5855e48cc029605c1c422135c4db7a92",
        (46, 25),
    ),
    "qa_template": (
        "scripts/data/synthetic/constants.py",
        "18a659c9723f24f172004ab1692ae88efaf0c07417b6d7326f813c7169011d28",
        (51, 20),
    ),
    "qa_answer_prefix": (
        "scripts/data/synthetic/constants.py",
        "255204f061d7e266f2aa1e50df08977c15a9c31b4cd8f3fbef0f96da93d564aa",
        (52, 25),
    ),
    "needle": (
        "scripts/data/synthetic/niah.py",
        "8b1728a938426e426c307f6c79fc57662c827cb42865cd1630410cd7009cf524",
        (83, 9),
    ),
    "noise": (
        "scripts/data/synthetic/niah.py",
        "c2fcf70de6081e6fb364c3e5e9a7c0a335a05837a0832ae7a33a1cfe7414bd09",
        (89, 15),
    ),
    "qa_document": (
        "scripts/data/synthetic/qa.py",
        "ce8bd2851618becfb57dffd626111f577bb4ba0d18e5704dcedcddd227c66098",
        (116, 18),
    ),
}
WORDING = UPSTREAM.table(_PLACES)
