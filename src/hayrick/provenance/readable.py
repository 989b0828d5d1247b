"""The files of a bundle that are for people: an introduction, and a text file for each score.

Verifying a bundle writes them again from its records, and compares the bytes. So the wording here
is a stored format: to change it, raise the bundle's format and keep this one for older bundles.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from hayrick.core.files import read_json
from hayrick.core.replies import Reply
from hayrick.data.validation_files import files_of
from hayrick.provenance.history import (
    Supersession,
    find_details,
    find_record,
    find_with_members,
)
from hayrick.provenance.prompt_files import prompt_name
from hayrick.provenance.stored_replies import Exchange, ReplyFinder
from hayrick.provenance.unpacking import README, Manifest
from hayrick.scoring.records import Provenance, Record
from hayrick.storage.store import Store

_Fact = tuple[str, object]
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_INTRODUCTION = """\
Scores of language models, with the evidence for them
=====================================================

Hayrick wrote this bundle. Reading it needs only a text editor. Each score below has a file in
readable/, which says what data it used, how the model was asked and which scorer was used. That
file then gives each sample's prompt file, right answers, reply and score.

To check that no file has changed since the bundle was written, run this in the unzipped folder:

    sha256sum -c SHA256SUMS

Whoever edits a file can edit SHA256SUMS too. So, with Hayrick, this also recomputes the scores from
the data and the replies, and checks that the readable files say the same:

    hayrick audit --verify --bundle FILE.zip

    readable/       A text file for each score. Quoted text has "| " before each line.
    prompts/        Each prompt in full. A model's own system message is in its identity, and a
                    second request or a judge's is made from the reply, so those are not here.
    sources/        The data, prompt wording and tokenizers, each named by its SHA-256.
    replies/        The responses as they were received, one on each line of JSON.
    scores/         Each score's record, in JSON.
    details/        Its samples and the rows that were dropped, in JSON.
    expectations/   What Great Expectations checked of each dataset before it was used.
    validations/    What it found.

Scores
------
"""


def readable_files(
    store: Store, manifest: Manifest, prompts: Collection[str]
) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content, for the bundle in `store` that has these prompt files."""
    records = find_with_members([store], *manifest.scores)
    records.sort(key=lambda each: (each.summary.model, each.summary.task, each.score_id))
    entries = (f"\n{_headline(record)}\n    {_name(record)}\n" for record in records)
    yield README, "".join([_INTRODUCTION, *entries]).encode()
    finder = ReplyFinder([store])
    for record in records:
        sections = [_section(_headline(record), _result(store, record), rule="=")]
        if made_from := record.provenance:
            sections.append(_section("Data", _data(record, made_from, manifest)))
            sections.append(_section("Model and scorer", _method(made_from)))
            samples = find_details([store], record).samples
            if record.score_id in manifest.without_text:
                sections.append("Its prompts, answers and replies are private, and left out.\n")
                sections += (_sample((sample, [], []), prompts) for sample in samples)
            else:
                sections += (_sample(e, prompts) for e in finder.exchanges(made_from, samples))
        yield _name(record), "\n".join(sections).encode()


def _name(record: Record) -> str:
    summary = record.summary
    model, task = (re.sub(r"[^A-Za-z0-9]+", "-", n)[:60] for n in (summary.model, summary.task))
    length = re.sub(r"[^A-Za-z0-9]+", "-", str(summary.length or "all"))[:20]
    return f"readable/{model}_{task}_{length}_{record.score_id[:12]}.txt"


def _headline(record: Record) -> str:
    summary = record.summary
    length = "" if summary.length is None else f" at length {summary.length}"
    score = "no score" if summary.score is None else f"{summary.score:.4f}"
    doubt = "" if summary.complete else " (incomplete)"
    return _line(f"{summary.model} on {summary.task}{length}: {score}{doubt}")


def _result(store: Store, record: Record) -> Iterator[_Fact]:
    summary, made = record.summary, record.made
    yield "Score id", summary.score_id
    if summary.ci_low is not None:
        yield "95% interval", f"{summary.ci_low:.4f} to {summary.ci_high:.4f}"
    yield "Samples by outcome", {name: count for name, count in summary.outcomes.items() if count}
    yield "Official", "yes, by the benchmark's own protocol" if summary.official else "no"
    yield from (("Deviation", each) for each in summary.deviations)
    if (mark := store.superseded(record.score_id)).exists():
        yield "Now known to be wrong", read_json(mark, Supersession).reason
    yield "Made", f"{made.at} by Hayrick {made.hayrick}, at git commit {made.git_commit or 'none'}"
    for member in (find_record([store], each) for each in record.members):
        yield "Mean of", f"{_headline(member)}, in {_name(member)}"


def _data(record: Record, made_from: Provenance, manifest: Manifest) -> Iterator[_Fact]:
    spec = made_from.spec
    yield "Dataset id", record.summary.dataset_id
    yield "Task", f"{spec.task}, version {spec.version}, seed {spec.seed}"
    yield "Options", spec.options or None
    if not any(file.kind == "data" for file in made_from.files):
        yield "Source", "generated by Hayrick"
    for file in made_from.files:
        yield f"Source ({file.kind})", file.name
        yield "    SHA-256", file.sha256
        yield "    Here", "no" if file.sha256 in manifest.left_out else f"sources/{file.sha256}"
        yield "    From", file.url
        yield "    Revision", file.revision
        yield "    Licence", file.licence or None
        yield "    Credit", file.credit or None
    yield "Rows before filtering", made_from.rows
    yield "Filter", made_from.filter_rule
    yield from zip(("Expectations", "Validation"), files_of(made_from.validation), strict=False)


def _method(made_from: Provenance) -> Iterator[_Fact]:
    yield "Model", made_from.model
    yield "Served as", ", ".join(made_from.served_as) or None
    yield "Request", made_from.request
    yield "Second request", made_from.follow_up_request
    yield "Imported from a log of", made_from.imported and made_from.imported.format
    yield "Scorer", f"{made_from.scorer}, version {made_from.scorer_version}"
    yield "Judge", made_from.judge
    yield "Judge's request", made_from.judge_request


def _sample(exchange: Exchange, prompts: Collection[str]) -> str:
    sample, replies, verdicts = exchange
    score = "no score" if sample.score is None else f"score {sample.score:.6g}"
    file = prompt_name(sample.prompt)
    facts: list[_Fact] = [
        ("Outcome", ", ".join(filter(None, (sample.outcome, sample.detail)))),
        ("Prompt", file if file in prompts else "not in this bundle"),
        *(("Note", note) for note in sample.notes),
    ]
    texts = [
        *(("Right answer", _as_text(each)) for each in sample.key.references),
        *_said("Reply", replies),
        *([("Answer as the scorer read it", sample.answer)] if sample.answer else []),
        *_said("Judge's verdict", verdicts),
    ]
    quoted = (f"{title}:\n{_quoted(text)}" for title, text in texts)
    return "".join([_section(_line(f"Sample {sample.name}: {score}"), facts), *quoted])


def _said(title: str, replies: Sequence[Reply]) -> Iterator[tuple[str, str]]:
    for reply in replies:
        yield from [("Reasoning", reply.reasoning)] if reply.reasoning else []
        yield title, reply.text


def _section(title: str, facts: Iterable[_Fact], rule: str = "-") -> str:
    lines = (_line(f"{name}: {_as_text(value)}") for name, value in facts if value is not None)
    return "\n".join([title, rule * min(len(title), 100), *lines, ""])


def _as_text(value: object) -> str:
    is_text = isinstance(value, str)
    return str(value) if is_text else json.dumps(value, ensure_ascii=False, sort_keys=True)


def _quoted(text: str) -> str:
    """Prefix each line, so that no line of a reply can be mistaken for one of ours."""
    return "".join(f"    | {_line(line)}\n" for line in text.split("\n"))


def _line(text: str) -> str:
    """A text on one line, with line breaks and terminal control characters escaped."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text).replace("\n", "\\n")
