"""Edit each field of a score in turn, recompute every id and figure, and verify it.

The edits are found by walking the stored JSON, so a new field is covered without being named here.
"""

import copy
import json
import re
from dataclasses import replace

import pytest

import hayrick
from hayrick.benchmarks import SUITES
from hayrick.core.files import parse_json, plain, read_json, to_json, write_bytes, write_json
from hayrick.core.hashing import digest
from hayrick.core.prompts import Decoding, Prompt
from hayrick.core.samples import CHANCE, GROUPS, AnswerKey, Candidate, Sample
from hayrick.core.scorer import Judge, Score, Scorer
from hayrick.core.sources import SourceFile
from hayrick.core.suite import Suite
from hayrick.core.task import FollowUp, always
from hayrick.data.dataset import dataset_id, recipe
from hayrick.provenance.findings import EARLIER
from hayrick.provenance.verify import verify
from hayrick.scoring.records import Details, Record, score_id, suite_id
from hayrick.scoring.summaries import tally
from hayrick.storage.replies import encode_reply, read_log
from support.lab import served
from support.servers import completion, error

ROWS = SourceFile("set/rows.txt", locations=("http://127.0.0.1/rows.txt",), licence="MIT")
PRICES = {"input": 1, "output": 2}

# Nothing stored can contradict these. The result of --verify lists them.
AS_STATED = re.compile(r"summary\.model|made\.\w+|provenance\.(open_model|validation\.validator)")
# Settings that this task does not read: the edited record describes the same score as truly.
UNREAD = re.compile(r"provenance\.spec\.(prefill|chat_only|tight|absent|download_failed)")
# These name code that this release lacks, so the score is then intact, but not verified.
OF_OTHER_CODE = re.compile(
    r"provenance\.(scorer|scorer_version|statistics_version|spec\.(task|version))"
)
# The sample that has no reply: the server's error is not stored.
UNANSWERED = "samples.3.detail"


def build(inputs, chosen):
    rows = inputs.path(ROWS).read_text().split()
    for each in chosen:
        key = AnswerKey([rows[each.row]], {GROUPS: {"half": str(each.row % 2)}, CHANCE: 0.25})
        where = {"document": f"book {each.row // 2}", "depth": each.row / 8, "notes": ("cut",)}
        yield Sample(each.source_id, Prompt.user([f"Say {rows[each.row]}"]), key, **where)


def score(reply, key):
    right = key.references[0] in reply
    return Score(float(right), reply.split()[-1], None if right else "odd", {"size": 0.5})


def answer(call):
    if "q2" in call.prompt:
        return error(400, "No", code="content_filter")
    if "q3" in call.prompt:
        return error(400, "It cannot be done")
    usage = {
        "prompt_tokens": 9,
        "completion_tokens": 3,
        "prompt_tokens_details": {"cached_tokens": 2},
    }
    return completion("It is q0 or q4", usage=usage)


JUDGED = {
    "follow_up": FollowUp(
        lambda _i, key, first: Prompt.user([first, *key.references]), Decoding(9)
    ),
    "judge": Judge(
        "j",
        Decoding(5),
        lambda _i, key, reply: [Prompt.user([reply, *key.references])],
        lambda *_: True,
        lambda _i, reply, key, _verdicts: score(reply, key),
    ),
}


@pytest.fixture
def run(lab, custom_task, scripted_server, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / ROWS.name).write_text("q0 q1 q2 q3 q4 q5")
    server = scripted_server(answer)

    def register(**fields):
        return custom_task(
            [],
            sources=always((ROWS,)),
            candidates=lambda _: [
                Candidate(str(n), n, 1, "long" * (n > 4) or None) for n in range(6)
            ],
            build=build,
            scorer=Scorer("test", 1, score),
            **fields,
        )

    def run(tasks=None, **fields):
        model = served(server, temperature=0.5, prices=PRICES)
        judge = served(server, prices=PRICES) if fields else None
        return lab.run(
            tasks or register(**fields), model, judge=judge, mirror=tmp_path, until="score"
        )

    run.register = register
    return run


def edits(value, path=()):
    """Each path into a JSON value with other values for it, of every type that it might take."""
    if isinstance(value, dict):
        yield from ((path, {k: v for k, v in value.items() if k != last}) for last in [*value][-1:])
        yield path, {**value, "more": 1}
        for name, each in value.items():
            yield from edits(each, (*path, name))
    elif isinstance(value, list):
        yield from [(path, value[:-1]), (path, [*value, value[0]])] if value else [(path, ["more"])]
        for place, each in enumerate(value):
            yield from edits(each, (*path, place))
    elif isinstance(value, bool):
        yield path, not value
    elif isinstance(value, int | float):
        yield path, value + 1 if isinstance(value, int) else value / 2 + 0.1
    else:
        others = ("ok", "failed", "wording", "completion") if value else ("more", 7, {"more": 1})
        yield from ((path, other) for other in others if other != value)


def edited(document, path, value):
    holder = whole = {"": copy.deepcopy(document)}
    *inner, last = ("", *path)
    for step in inner:
        holder = holder[step]
    holder[last] = value
    return whole[""]


def covered_up(record, details, *, figures):
    """The record as a careful editor leaves it: every id, and perhaps each figure, recomputed."""
    summary, made_from = record.summary, record.provenance
    if figures:
        summary = replace(summary, **tally(details.samples))
    data = dataset_id([(sample.prompt, sample.key) for sample in details.samples])
    how = digest(recipe(made_from.spec, made_from.files))
    own = score_id(how, data, made_from, summary.official, details.samples)
    if figures:
        made_from = replace(made_from, validation=replace(made_from.validation, dataset_id=data))
    summary = replace(summary, score_id=own, dataset_id=data, recipe_id=how)
    return replace(record, summary=summary, provenance=made_from)


def status(store, record, details=None):
    write_json(store.score(record.score_id), record)
    if details:
        write_json(store.details(record.score_id), details)
    return verify([store], record.score_id).status


def each_edit(original):
    for path, value in edits(plain(original)):
        try:
            changed = parse_json(to_json(edited(plain(original), path, value)), type(original))
        except ValueError:
            continue  # No such record can be read.
        if changed != original:
            yield ".".join(map(str, path)), changed


@pytest.mark.parametrize("fields", [{}, JUDGED], ids=["by rule", "judged"])
def test_every_edited_field_is_found(fields, run, lab):
    (summary,), store = run(**fields), lab.workspace.store
    record = read_json(store.score(summary.score_id), Record)
    details = read_json(store.details(summary.score_id), Details)
    assert all([summary.breakdown, summary.metrics, summary.problems, *summary.usage.values()])
    assert status(store, record, details) == "verified"

    found = []
    for where, changed in each_edit(details):
        if where != UNANSWERED:
            found.append((where, status(store, covered_up(record, changed, figures=True), changed)))
    for where, changed in each_edit(record):
        if changed.provenance and not where.endswith("_id"):
            changed = covered_up(changed, details, figures=False)
        if not (
            AS_STATED.fullmatch(where) or UNREAD.fullmatch(where) or where == "summary.score_id"
        ):
            found.append((where, status(store, changed, details)))
    assert len(found) > 300
    assert [
        (where, result)
        for where, result in found
        if result != "broken" and not (OF_OTHER_CODE.fullmatch(where) and result == EARLIER)
    ] == []


def forge(lab, summary, change):
    store = lab.workspace.store
    record = read_json(store.score(summary.score_id), Record)
    details = read_json(store.details(summary.score_id), Details)
    record, samples = change(record, details.samples)
    details = replace(details, samples=samples)
    return status(store, covered_up(record, details, figures=True), details)


@pytest.mark.parametrize("fields", [{}, JUDGED], ids=["by rule", "judged"])
@pytest.mark.parametrize("detail", ["HTTP 500", "judging: HTTP 500"])
def test_a_wrong_answer_cannot_be_passed_off_as_a_failure(fields, detail, run, lab):
    def hide(record, samples):
        blank = {"score": None, "answer": None, "notes": ["cut"], "parts": {}}
        samples[1] = replace(samples[1], outcome="failed", detail=detail, **blank)
        return record, samples

    (summary,) = run(**fields)
    assert forge(lab, summary, lambda *same: same) == "verified"
    assert forge(lab, summary, hide) == "broken"


def test_a_judged_score_whose_scorer_has_been_renamed_since_is_intact(run, lab):
    def as_it_was(record, samples):
        made_from = replace(record.provenance, scorer="former_name")
        made = replace(record.made, hayrick="0.1.0")
        return replace(record, provenance=made_from, made=made), samples

    assert forge(lab, run(**JUDGED)[0], as_it_was) == EARLIER


def test_a_deviation_cannot_be_struck_out(run, lab):
    def promote(record, samples):
        files = [replace(file, pinned=True) for file in record.provenance.files]
        summary = replace(record.summary, official=True, deviations=[])
        made_from = replace(record.provenance, files=files)
        return replace(record, summary=summary, provenance=made_from), samples

    assert forge(lab, run()[0], promote) == "broken"


@pytest.mark.parametrize("field", ["prompt_tokens", "completion_tokens", "cached_tokens"])
def test_usage_cannot_be_edited_together_with_the_replies(field, run, lab):
    def halve(record, samples):
        (log,) = lab.workspace.store.replies.glob("*/*")
        lines = [replace(r, **{field: 1}) if r.outcome == "ok" else r for r in read_log(log)]
        write_bytes(log, b"".join(map(encode_reply, lines)))
        usage = record.summary.usage | {field: 3}
        return replace(record, summary=replace(record.summary, usage=usage)), samples

    assert forge(lab, run()[0], halve) == "broken"


def test_a_reply_that_was_received_twice_verifies_with_either_bill(run, lab, tmp_path):
    (summary,), store = run(), lab.workspace.store
    (log,) = store.replies.glob("*/*")
    again = (replace(line, cost=0.5, received="later") for line in read_log(log))
    write_bytes(log.with_name("f" * 64 + ".jsonl"), b"".join(map(encode_reply, again)))
    hayrick.bundle(tmp_path / "b.zip", workspace=lab.root)
    assert hayrick.audit(summary.score_id, verify=True, bundle=tmp_path / "b.zip")["verified"]


def test_the_table_of_the_last_run_is_checked_too(run, lab):
    (summary,), table = run(), lab.root / "data/scores/scores.json"
    write_json(table, [json.loads(table.read_text())[0] | {"score": 0.99}])
    found = hayrick.audit(summary.score_id, verify=True, workspace=lab.root)["verification"]
    assert "scores.json's score is stored as 0.99" in found["problem"]


def test_every_edited_field_of_the_file_that_git_keeps_is_found(run, lab):
    (summary,), path = run(), lab.root / "data/status/results/models/m.json"
    honest = json.loads(path.read_text())
    (entry,), (identity,) = honest["scores"], honest["identities"]
    other = {bool: lambda was: not was, int: lambda was: was + 1, float: lambda was: was / 2}
    edits = [
        {"scores": [entry | {name: other.get(type(was), lambda _: "other")(was)}]}
        for name, was in entry.items()
        if name != "id"
    ]
    edits += [{"identities": {identity: honest["identities"][identity] | {"model": "bigger"}}}]
    edits += [{"sources": {entry["sources"]: ["set/rows.txt sha256 0"]}}]
    for edit in [*edits, {}]:
        write_json(path, honest | edit)
        found = hayrick.audit(summary.score_id, verify=True, workspace=lab.root)
        assert found["verified"] == (not edit), edit
        assert not edit or "results/models/m.json's" in found["verification"]["problem"]


def test_every_edited_field_of_a_mean_is_found(run, lab, monkeypatch):
    names = [run.register(name=f"test/{name}") for name in ("first", "second")]
    suite = Suite("test", "Two tasks", tuple(map(hayrick.benchmarks.get_task, names)))
    monkeypatch.setitem(SUITES, "test", suite)
    run("test")
    store = lab.workspace.store
    mean_id = hayrick.scores(suites=True, workspace=lab.root)["score_id"][-1]
    mean = read_json(store.score(mean_id), Record)
    assert (len(mean.members), status(store, mean)) == (2, "verified")
    missed = []
    for where, changed in each_edit(mean):
        own = suite_id(changed.summary.task, changed.members)
        changed = replace(changed, summary=replace(changed.summary, score_id=own))
        if changed != mean and status(store, changed) != "broken":
            missed.append(where)
    assert [where for where in missed if not AS_STATED.fullmatch(where)] == []

    best = replace(read_json(store.score(mean.members[0]), Record).summary, task="test")
    alone = replace(best, score_id=suite_id("test", mean.members[:1]))
    write_json(store.score(alone.score_id), replace(mean, summary=alone, members=mean.members[:1]))
    assert "list of tasks" in verify([store], alone.score_id).problem
