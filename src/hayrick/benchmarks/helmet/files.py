"""HELMET's data: its own archive, and the data sets that it reads from elsewhere."""

from dataclasses import replace

from hayrick.core.sources import Member, SourceFile, github_location, hub_location

_REVISION = "dddb209d03e38f1f0faf76d6d05ef4ccf96240ee"
_ARCHIVE = ("9d693981aa3c065b8b2ff82ddf946141cdc4ece4524f18bff6f3fbd2a86982d9", 11_271_916_108)
_TYPICAL_MEMBER = 430_000_000  # The suite reads 54 members, which are about 23 GB together.
_NLU_COMMIT = "f6071b496b17d71e6eb43f543af0707f4ff30557"
_NLU_PATH = "AnnotatedData/NLU-Data-Home-Domain-Annotated-All.csv"
# Repository, revision, licence and credit, by the folder in a mirror.
_ON_THE_HUB = {
    "trec": (
        "CogComp/trec",
        "65752bf53af25bc935a0dce92fb5b6c930728450",
        "not stated",
        "Li and Roth (2002)",
    ),
    "banking77": (
        "legacy-datasets/banking77",
        "f54121560de48f2852f90be299010d1d6dc612ec",
        "CC BY 4.0",
        "Casanueva et al. (2020)",
    ),
    "clinc150": (
        "clinc/clinc_oos",
        "155b9c710419136e17307b80d0a13e68cd46b4ec",
        "CC BY 3.0",
        "Larson et al. (2019)",
    ),
    "narrativeqa": (
        "deepmind/narrativeqa",
        "2e643e7363944af1c33a652d1c87320d0871c4e4",
        "Apache-2.0",
        "Kočiský et al. (2018)",
    ),
    "multi_lexsum": (
        "allenai/multi_lexsum",
        "055f5fa5300a5fdefb5b691c4d6c1e58f485b379",
        "ODC-By; summaries CC BY-NC 4.0",
        "Shen et al. (2022) and the Civil Rights Litigation Clearinghouse",
    ),
}

NLU = SourceFile(
    name=f"nlu/{_NLU_PATH}",
    locations=(github_location("xliuhw/NLU-Evaluation-Data", _NLU_COMMIT, _NLU_PATH),),
    revision=_NLU_COMMIT,
    sha256="5f6dbf6d38fc111217924945ac59c554e0b926d5aa836ecdd0d089d2ca48e1d9",
    size=5_867_439,
    licence="CC BY 4.0",
    credit="Liu et al. (2019)",
)


def archived(path: str) -> SourceFile:
    return SourceFile(
        name=f"helmet/data/{path}",
        locations=(hub_location("princeton-nlp/HELMET", _REVISION, "data.tar.gz"),),
        revision=_REVISION,
        member=Member(f"data/{path}", *_ARCHIVE, _TYPICAL_MEMBER),
        licence="MIT, and the terms of the data that it derives from",
        credit="Yen et al. (2025)",
    )


def on_the_hub(folder: str, path: str) -> SourceFile:
    repository, revision, licence, credit = _ON_THE_HUB[folder]
    return SourceFile(
        name=f"{folder}/{path}",
        locations=(hub_location(repository, revision, path),),
        revision=revision,
        licence=licence,
        credit=credit,
    )


def narrativeqa_shards(split: str, count: int) -> list[SourceFile]:
    """A split's Parquet shards. A mirror may lack all but the first, which is a deviation."""
    first, *rest = (
        on_the_hub("narrativeqa", f"data/{split}-{number:05}-of-{count:05}.parquet")
        for number in range(count)
    )
    fallback = "only a part of NarrativeQA is read"
    return [first, *(replace(shard, optional=True, fallback=fallback) for shard in rest)]
