"""`compare`, and the regression gate."""

import json
import shutil
import zipfile

import polars as pl
import pytest

import hayrick
from hayrick.core.files import write_json
from hayrick.flows import evaluate
from hayrick.provenance.history import Supersession
from hayrick.versioning.names import name_run
from support.lab import Lab, served
from support.servers import error


def test_a_corrected_mrcr_costs_two_requests(lab, mirror, scripted_server, tmp_path):
    copy = tmp_path / "mirror/mrcr/8needle.parquet"
    copy.parent.mkdir(parents=True)
    shutil.copyfile(mirror / "mrcr/8needle.parquet", copy)
    rows = pl.read_parquet(copy).to_dicts()
    answers = {row["random_string_to_prepend"]: row["answer"] for row in rows}
    server = scripted_server(
        lambda call: next(
            (text for mark, text in answers.items() if mark in call.prompt[-200:]), "?"
        )
    )
    (old,) = lab.run("helm/mrcr", served(server), mirror=tmp_path / "mirror")
    names = [sample.source_id for sample in lab.samples(old)[10:15]]
    for place, name in enumerate(names):
        row = rows[int(name.removeprefix("8needle"))]
        if place < 3:
            row["answer"] = row["random_string_to_prepend"] + "The corrected answer."
        else:
            row["prompt"] = json.dumps(
                [*json.loads(row["prompt"])[:-1], {"role": "user", "content": "Go on."}]
            )
    pl.DataFrame(rows).write_parquet(copy)
    server.calls.clear()

    (new,) = lab.run("helm/mrcr", served(server), mirror=tmp_path / "mirror")
    assert len(server.calls) == 2
    compared = json.loads(
        lab.hayrick("compare", old.score_id[:8], new.score_id[:8], "--json").stdout
    )
    assert compared["samples"] == {
        "added": [],
        "removed": [],
        "prompt_changed": names[3:],
        "answer_key_changed": names[:3],
    }
    assert (old.score, compared["comparable"], compared["reasons"]) == (
        1,
        False,
        ["the source differs"],
    )
    assert compared["split"]["prompt_changed"] == pytest.approx(-0.02)
    assert sum(compared["split"].values()) == pytest.approx(new.score - old.score)
    shown = lab.hayrick("compare", old.score_id, new.score_id).stdout
    assert all(name in shown for name in names)
    assert lab.hayrick("audit", old.score_id, "--verify").stdout.endswith("verified\n")


FORTY = [str(number) for number in range(40)]


def right_below(limit):
    return lambda call: "reply" if int(call.prompt) < limit else "wrong"


def test_the_parts_add_up_when_samples_come_go_and_fail(lab, custom_task, scripted_server):
    task, server = custom_task(FORTY), scripted_server(right_below(25))
    (first,) = lab.run(task, served(server), samples=20)
    server.script = lambda call: (
        error(400, "no") if int(call.prompt) % 5 == 0 else right_below(10)(call)
    )
    (second,) = lab.run(task, served(server, trial="2"), samples=25, seed=1)
    compared = hayrick.compare(first.score_id, second.score_id, workspace=lab.root)
    old, new = ({sample.source_id for sample in lab.samples(each)} for each in (first, second))
    assert (set(compared["samples"]["added"]), set(compared["samples"]["removed"])) == (
        new - old,
        old - new,
    )
    assert sum(compared["split"].values()) == pytest.approx(second.score - first.score)
    assert all(compared["split"][kind] for kind in ("added", "removed", "unscored", "unchanged"))
    assert compared["reasons"] == ["the sample differs", "the second is incomplete"]


def test_two_models_get_a_paired_test(lab, custom_task, scripted_server):
    models = {
        "a": served(scripted_server(right_below(30))),
        "b": served(scripted_server(right_below(22))),
    }
    a, b = lab.run(custom_task(FORTY), models=models)
    compared = hayrick.compare(a.score_id, b.score_id, workspace=lab.root)
    assert a.ci_low < b.ci_high  # Unpaired, the gap would not show.
    test = compared["test"]
    assert (compared["comparable"], test["difference"], test["p_value"]) == (
        True,
        -0.2,
        pytest.approx(1 / 2**8),
    )


def test_two_suite_means_are_compared_task_by_task(lab, scripted_server):
    lab.run(
        "starter",
        models={"a": served(scripted_server()), "b": served(scripted_server())},
        lengths=512,
    )
    a, b = (row["score_id"] for row in lab.scores("--suites")[-2:])
    compared = hayrick.compare(a, b, workspace=lab.root)
    assert (compared["comparable"], len(compared["members"]), compared["test"]["p_value"]) == (
        True,
        2,
        1,
    )
    assert "haystack/key_value: +0.000" in lab.hayrick("compare", a, b).stdout


@pytest.mark.parametrize(
    ("right", "threshold", "passed"),
    [(18, 0.02, False), (18, 0.3, True), (27, 0.02, True), (40, 0.02, True)],
    ids=["a real drop", "within the threshold", "within chance", "a gain"],
)
def test_the_gate_fails_only_on_a_drop_that_is_large_and_real(
    right, threshold, passed, lab, custom_task, scripted_server
):
    models = {
        "base": served(scripted_server(right_below(30))),
        "new": served(scripted_server(right_below(right))),
    }
    lab.run(custom_task(FORTY), models=models)
    done = lab.hayrick(
        "gate", "--baseline", "base", "--threshold", threshold, status=0 if passed else 1
    )
    assert ("DROP" in done.stdout) != passed


def test_a_baseline_can_be_a_git_revision_or_a_score(lab, custom_task, scripted_server):
    task, server = custom_task(FORTY), scripted_server(right_below(30))
    (base,) = lab.run(task, served(server))
    lab.git("add", "--all")
    lab.git("commit", "-m", "Baseline")
    lab.git("tag", "good")
    server.script = right_below(10)
    lab.run(task, served(server, trial="later"))
    assert [row["score_id"] for row in lab.scores("--rev", "good")] == [base.score_id]
    for baseline in ("good", base.score_id[:10]):
        (check,) = hayrick.gate(baseline, workspace=lab.root)["checks"]
        assert (check["baseline_id"], check["change"], check["verdict"]) == (
            base.score_id,
            -0.5,
            "DROP",
        )
    lab.run(task, served(server, trial="later"), samples=9)
    verdict = hayrick.gate("good", workspace=lab.root)
    assert (verdict["passed"], verdict["checks"][0]["verdict"]) == (
        False,
        "NOT COMPARABLE: the sample differs",
    )
    with pytest.raises(hayrick.HayrickError, match="is not a model"):
        hayrick.gate("nothing", workspace=lab.root)


def scheduled_check(lab):
    settings = json.loads((lab.root / "params.yaml").read_text())
    (lab.root / "params.yaml").write_text(json.dumps({**settings, "gate": {"baseline": "HEAD"}}))
    evaluate.check(lab.workspace, [])


def test_a_scheduled_gate_tests_new_checkpoints_once_and_passes_new_tasks(
    lab, custom_task, scripted_server
):
    good, bad = served(scripted_server(right_below(30))), served(scripted_server(right_below(5)))
    models = {"run/1": bad | {"trial": "early"}, "run/2": good}
    lab.run(task := custom_task(FORTY), models=models)
    lab.git("add", "--all")
    lab.git("commit", "-m", "Baseline")

    def check(tasks):
        lab.run(tasks, models={**models, "run/3": bad})
        scheduled_check(lab)

    with pytest.raises(hayrick.IncompleteError, match=r"1 score failed .* run/3"):
        check([task])
    check([task, custom_task(["1"], name="test/new")])


def test_the_gate_finds_a_small_drop_in_every_task_by_their_mean(lab, custom_task, scripted_server):
    tasks = [custom_task(FORTY, name=f"test/t{number}") for number in range(5)]
    base, new = (served(scripted_server(right_below(right))) for right in (30, 27))
    lab.run(tasks, models={"base": base, "new": new})
    done = lab.hayrick("gate", "--baseline", "base", "--json", status=1)
    *singles, mean = json.loads(done.stdout)["checks"]
    assert [check["verdict"] for check in singles] == ["ok"] * 5
    assert (mean["change"], mean["verdict"]) == (pytest.approx(-0.075), "DROP")
    assert "new on the mean of 5 scores: DROP." in done.stderr


def test_the_gate_lists_what_the_run_lacks_and_fails_if_that_is_all(
    lab, custom_task, scripted_server
):
    kept, dropped, other = (custom_task(FORTY, name=f"test/{name}") for name in "abc")
    lab.run([kept, dropped], model := served(scripted_server(right_below(30))))
    lab.git("add", "--all")
    lab.git("commit", "-m", "Baseline")
    lab.run(kept, model)
    *_, last = lab.hayrick("gate", "--baseline", "HEAD").stdout.splitlines()
    assert (dropped in last, last.endswith("not tested: the run lacks it")) == (True, True)
    lab.run(other, model)
    done = lab.hayrick("gate", "--baseline", "HEAD", status=1)
    assert (done.stdout.count("not tested"), "could test no score" in done.stderr) == (2, True)
    for _night in range(2):
        with pytest.raises(hayrick.IncompleteError, match="could test no score"):
            scheduled_check(lab)


def test_a_scheduled_gate_shares_alpha_among_its_nights(lab, custom_task, scripted_server):
    task, server = custom_task(FORTY), scripted_server(right_below(30))
    lab.run(task, served(server))
    lab.git("add", "--all")
    lab.git("commit", "-m", "Baseline")
    server.script = right_below(24)  # As bad a night as one in 64.
    lab.run(task, served(server, trial="1"))
    assert not hayrick.gate("HEAD", workspace=lab.root)["passed"]
    scheduled_check(lab)
    scheduled_check(lab)  # Nothing is new, which is no failure.
    server.script = right_below(19)
    lab.run(task, served(server, trial="2"))
    with pytest.raises(hayrick.IncompleteError, match="DROP"):
        scheduled_check(lab)


def test_compare_names_the_samples_whose_replies_or_scores_differ(
    lab, custom_task, scripted_server
):
    first = {"0": "reply", "1": "reply", "2": "wrong", "3": "wrong", "4": "reply"}
    second = {"0": "reply", "1": "wrong", "2": "reply", "3": "other", "4": error(400, "no")}
    task, ids = custom_task(list(first)), {}
    for name, said in (("1", first), ("2", second)):  # Such a name is also the start of many ids.
        server = scripted_server(lambda call, said=said: said[call.prompt])
        (score,) = lab.run(task, models={f"m{name}": served(server)}, until="score")
        name_run(lab.workspace, name, [score])
        ids[name] = score.score_id
    _, fell, rose, reworded, failed = (sample.name for sample in lab.samples(score))
    compared = hayrick.compare(*ids.values(), workspace=lab.root)
    assert [tuple(each.values()) for each in compared["differing"]] == [
        (fell, 1, 0, True),
        (reworded, 0, 0, True),
        (failed, 1, None, True),
        (rose, 0, 1, True),
    ]
    assert hayrick.compare(*ids, workspace=lab.root)["comparisons"] == [compared]
    shown = lab.hayrick("compare", *ids).stdout
    assert f"1 lower: {fell} (1 -> 0)" in shown
    assert f"1 with another reply, but the same score: {reworded}" in shown


def test_a_baseline_can_be_a_named_run_or_a_bundle_from_elsewhere(
    lab, custom_task, scripted_server, tmp_path
):
    task, server = custom_task(FORTY), scripted_server(right_below(30))
    name_run(lab.workspace, "good", lab.run(task, served(server), until="score"))
    server.script = right_below(10)
    lab.run(task, served(server, trial="2"), until="score")
    assert hayrick.gate("good", workspace=lab.root)["checks"][0]["verdict"] == "DROP"
    hayrick.bundle("good.zip", name="good", workspace=lab.root)
    same = hayrick.gate("good.zip", name="good", summary="same.md", workspace=lab.root)
    assert (same["passed"], "Identical to" in (tmp_path / "same.md").read_text()) == (True, True)

    other = Lab(tmp_path / "other")
    (score,) = other.run(task, models={"a|<b>": served(server)}, until="score")
    flags = "--baseline", tmp_path / "good.zip", "--summary", tmp_path / "gate.md"
    other.hayrick("gate", *flags, status=1)
    summary = (tmp_path / "gate.md").read_text()
    assert summary.startswith("### The Hayrick gate failed\n")
    assert r"| a\|\<b\> (against m) | test/task | - | 0.750 | 0.250 | -0.500 |" in summary
    assert "and 12 more" in summary  # Of the 20 samples that fell.
    compared = hayrick.compare("good.zip", score.score_id, workspace=other.root)["comparisons"]
    assert [each["reply_differs"] for each in compared[0]["differing"]] == [True] * 20
    assert len(other.scores("--all")) == 1

    with zipfile.ZipFile("good.zip") as real:
        files = {name: real.read(name) for name in real.namelist()}
    with zipfile.ZipFile("good.zip", "w") as lowered:
        for name, content in files.items():
            lowered.writestr(name, content.replace(b'"score": 1.0', b'"score": 0.0'))
    assert "has been altered" in other.hayrick("gate", *flags, status=2).stderr
    assert (tmp_path / "gate.md").read_text().startswith("### The Hayrick gate could not run")


def test_a_superseded_score_is_no_baseline_and_no_public_result(lab, custom_task, scripted_server):
    task, server = custom_task(FORTY), scripted_server(right_below(10))
    (wrong,) = lab.run(task, served(server), until="score")
    lab.run(task, served(server, trial="2"), until="score")
    assert hayrick.gate(wrong.score_id, workspace=lab.root)["passed"]

    mark = lab.workspace.store.superseded(wrong.score_id)
    write_json(mark, Supersession("its replies were misread"))
    assert hayrick.results(lab.root / "results", wrong.score_id, workspace=lab.root) == []
    (check,) = hayrick.gate(wrong.score_id, workspace=lab.root)["checks"]
    assert check["verdict"] == "NOT COMPARABLE: the first is superseded"

    hayrick.bundle(bundle := lab.root / "wrong.zip", wrong.score_id, workspace=lab.root)
    mark.unlink()  # Now only the bundle says so.
    assert not hayrick.gate(bundle, workspace=lab.root)["passed"]


def test_a_revision_s_latest_score_of_the_model_is_its_baseline(lab, custom_task, scripted_server):
    task, server = custom_task(FORTY), scripted_server(right_below(30))
    (base,) = lab.run(task, served(server), until="score")
    lab.run(task, models={"weak": served(scripted_server(right_below(5)))}, until="score")
    lab.git("add", "--all")
    lab.git("commit", "-m", "Baseline")
    server.script = right_below(10)
    lab.run(task, served(server, trial="2"), until="score")
    (check,) = hayrick.gate("HEAD", workspace=lab.root)["checks"]
    assert (check["baseline_id"], check["verdict"]) == (base.score_id, "DROP")
