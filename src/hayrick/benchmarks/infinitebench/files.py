"""∞Bench's data: one JSON Lines file for each task."""

from hayrick.core.sources import SourceFile, hub_location

_REVISION = "90f0394333616266d9fe85824ceaf505093cbaa5"
# The published hashes and sizes. The revision pins the other files.
_KNOWN = {
    "longbook_sum_eng": (
        "4e4279cc06c07778f646cda1335755cf5ccdcc38fe9c8a62f1631642fc031027",
        78_601_868,
    ),
    "code_debug": ("481cc7d6315af24086fd57e2ed764f113a844f3ad9d66ab1828f547fccb31f2e", None),
}


def data_file(task: str) -> SourceFile:
    sha256, size = _KNOWN.get(task, (None, None))
    return SourceFile(
        name=f"infinitebench/{task}.jsonl",
        locations=(hub_location("xinrongzhang2022/InfiniteBench", _REVISION, f"{task}.jsonl"),),
        revision=_REVISION,
        sha256=sha256,
        size=size,
        licence="code MIT; see the data set's page for the data",
        credit="Zhang et al. (2024)",
    )
