"""The manual's CI job, run as a script in fresh clones."""

import random
import re
from collections import Counter

from ruamel.yaml import YAML

from support.forked import ForkedLab
from support.kit import CHECKOUT
from support.lab import Lab, command, served

SAMPLES = 40


def documented_step():
    manual = (CHECKOUT / "docs/gate.md").read_text()
    (workflow,) = re.findall(r"(?s)```yaml\n(# \.github/.*?)```", manual)
    checkout, *_, step = YAML(typ="safe").load(workflow)["jobs"]["gate"]["steps"]
    assert checkout["with"]["fetch-depth"] == 0  # As the clones below are whole.
    return step["run"]


class NoisyModel:
    """Finds the code by chance, with a new draw each time that it is asked."""

    def __init__(self, accuracy):
        self.accuracy, self.asked = accuracy, Counter()

    def __call__(self, call):
        if not (codes := re.findall(r"\d{6}", call.prompt)):
            return "Hello."  # The probe of which model is served.
        self.asked[codes[0]] += 1
        draw = random.Random(f"{codes[0]} {self.asked[codes[0]]}").random()
        return codes[0] if draw < self.accuracy else "I cannot find it."


def test_it_passes_an_unchanged_noisy_model_and_fails_a_regression(
    lab, scripted_server, prefect, tmp_path, monkeypatch
):
    lab, model = ForkedLab(lab.root, init=False), NoisyModel(0.8)
    lab.configure("haystack/needle", served(scripted_server(model)), lengths=512, samples=SAMPLES)
    lab.dvc("remote", "add", "--default", "shared", tmp_path / "remote")
    lab.hayrick("run")
    lab.git("add", "--all")
    lab.git("commit", "-m", "Baseline")
    lab.dvc("push")
    (script := tmp_path / "job.sh").write_text(documented_step())

    def job(number, status):
        clone, summary = tmp_path / f"clone-{number}", tmp_path / f"summary-{number}.md"
        command("git", "clone", lab.root, clone)
        Lab(clone, init=False).spare_bundling()
        monkeypatch.setenv("GITHUB_BASE_REF", lab.git("branch", "--show-current"))
        monkeypatch.setenv("GITHUB_RUN_ID", str(number))
        monkeypatch.setenv("GITHUB_RUN_ATTEMPT", "1")
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
        command("bash", "-e", script, cwd=clone, status=status)
        assert list(model.asked.values()) == [number + 1] * SAMPLES  # None was replayed.
        return summary.read_text()

    unchanged = job(1, status=0)
    assert unchanged.startswith("### The Hayrick gate passed\n")
    assert ("| ok |" in unchanged, "Identical" in unchanged) == (True, False)
    model.accuracy = 0.3
    regressed = job(2, status=1)
    assert regressed.startswith("### The Hayrick gate failed\n")
    assert ("| DROP |" in regressed, "Samples that score lower" in regressed) == (True, True)
