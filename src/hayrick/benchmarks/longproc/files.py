"""LongProc's data files and their pins."""

from dataclasses import replace

from hayrick.benchmarks.longproc.pages import PAGES
from hayrick.benchmarks.longproc.wording import UPSTREAM
from hayrick.core.sources import SourceFile, github_location

# Hashes and sizes. The commit alone pins tom_tracking_8k.
_KNOWN: dict[str, tuple[str, int | None]] = {
    "countdown_0.5k":
        ("2f0d1095158bcd87e955970cdabbff217dd1493b3e3d4a6439ffe631008965b8", 296_814),
    "countdown_2k":
        ("5dbc0320e3fc55ba5627b26a90f8c64a6f0bc44e350b065c6c5da620f9675a43", 1_057_377),
    "countdown_8k":
        ("d026d94ffdc3669396502c8586b812c2f9944365ca538c7ad5dfaad72613938f", 3_606_410),
    "html_to_tsv_0.5k":
        ("ca81580b39201ebf4705c089f2524b6026d39d07a6b86c0e26a3d5ba0615a881", 193_576),
    "html_to_tsv_2k":
        ("8e254c7a1c49285798c0dce083d71394ef4063fc5f7e7db18e410659f5ae3889", 873_029),
    "html_to_tsv_8k":
        ("78f24dbdfcbab6188e7aa027b58a2c79da8ab7adb7d1df2a24799538a01364f4", 1_529_298),
    "path_traversal_0.5k":
        ("8abd1e2f437b8799d697f33cddbbfdbb1eb80ebe9acbb4736bd5de5d8a28fcb7", 2_114_865),
    "pseudo_to_code_0.5k":
        ("d904c8b5f0898ea6eb17d7df420f17167d9b76f12cfeb88218095044e028bdbf", 855_459),
    "pseudo_to_code_2k":
        ("2e19e3503000f2d76c1da123319ceb8474d07edf5ed92386d34e0b562759053f", 1_810_589),
    "tom_tracking_0.5k":
        ("1471e084234821c22f01b22818e0d185d33b717f6ac57505c98bc8b422607b6f", 696_403),
    "tom_tracking_2k":
        ("c7a03d3b71ad6b6a6eec45a7dc86cf911d8786541bce4884f4b6a4308bcf6e76", 2_298_845),
    "travel_planning_icl_examples":
        ("f8a68e4216d0fac50bafe01dc230170621a554ebfb043adbd0afd8f0271cf8b8", 9_600),
    # These hashes come from another project's records, and were not computed from the files.
    "path_traversal_2k":
        ("100ca7c5215f275fd2d8686e95616af2a2edcfaa6e713f262b6f90f086322d61", None),
    "path_traversal_8k":
        ("39ae8ec2adc0cc3ab1e3cdd884a4c6783c88ed5b0cb0312382368ca55c39b0a4", None),
    "travel_planning_all":
        ("e7d07be7186ea3d964773c872a9116d4eb981ebb3bd4d77826b5c4ba51a2bf5a", None),
}  # fmt: skip


def data_file(task: str, part: str) -> SourceFile:
    """One of a task's JSON files. Most are named by their level."""
    sha256, size = _KNOWN.get(f"{task}_{part}", (None, None))
    return _file(f"data/{task}/{task}_{part}.json", sha256, size)


def page_files(level: str) -> dict[str, SourceFile]:
    """A level's web pages, by the path that its rows give. A mirror need not have them all."""
    return {
        f"webpage/{name}.html": replace(
            _file(f"data/html_to_tsv/webpage/{name}.html", sha256, size),
            licence="the pages keep their own terms",
            optional=True,
        )
        for name, (sha256, size) in PAGES.items()
        if f"_{level}_" in name
    }


def _file(path: str, sha256: str | None, size: int | None) -> SourceFile:
    return SourceFile(
        name=f"longproc/{path}",
        locations=(github_location(UPSTREAM.repository, UPSTREAM.commit, path),),
        revision=UPSTREAM.commit,
        sha256=sha256,
        size=size,
        licence=UPSTREAM.licence,
        credit=UPSTREAM.credit,
    )
