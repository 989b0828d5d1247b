"""An engine is one module and one line in the registry."""

import json
import re
import shutil

import pytest

from hayrick.engines import ENGINES, INTERNAL_ENGINES
from support.kit import CHECKOUT
from support.lab import served

TOY = """
from contextlib import nullcontext

from hayrick.config.models import ModelSettings, Prices
from hayrick.core.replies import Completion, Response
from hayrick.engines.base import ModelIdentity, Provider


class ToySettings(ModelSettings):
    shout: bool = False


class Echo:
    replicas = concurrency = 1

    def complete(self, request, replica, timeout):
        text = request.prompt.text
        size = len(text.split())
        return Response.of(Completion(text, prompt_tokens=size, completion_tokens=1))


class ToyProvider(Provider[ToySettings]):
    settings_type = ToySettings

    def identify(self, settings, pins):
        serving = {"shout": settings.shout}
        return ModelIdentity(name=settings.model, weights={"toy": "1"}, serving=serving)

    def prices(self, settings):
        return Prices(input=1000, output=0)

    def start(self, model, workspace, cancelled):
        return nullcontext(Echo())


PROVIDER = ToyProvider()
"""


def test_a_toy_engine_is_planned_priced_run_scored_and_audited(
    lab, scripted_server, tmp_path, prefect, monkeypatch
):
    package = shutil.copytree(CHECKOUT / "src/hayrick", tmp_path / "copy/src/hayrick")
    for name in ("params.yaml", "dvc.yaml", "prefect.yaml"):
        shutil.copy(CHECKOUT / name, tmp_path / "copy")
    (package / "engines/toy.py").write_text(TOY)
    registry = package / "engines/__init__.py"
    line = '    "toy": "hayrick.engines.toy",\n'
    registry.write_text(registry.read_text().replace("ENGINES = {\n", f"ENGINES = {{\n{line}", 1))
    monkeypatch.setenv("PYTHONPATH", str(package.parent))

    flags = ("--model", "toy:echo", "--task", "haystack/needle", "--length", 512, "--samples", 3)
    planned = json.loads(lab.hayrick("plan", "--json", *flags).stdout)
    assert (planned["requests"], planned["cost"]) == (
        3,
        pytest.approx(planned["input_tokens"] / 1e3),
    )
    lab.spare_bundling()
    lab.hayrick("run", *flags)
    (score,) = lab.scores()
    assert (score["model"], score["complete"]) == ("echo", True)
    assert score["usage"]["cost"] == pytest.approx(score["usage"]["prompt_tokens"] / 1e3)
    chain = json.loads(lab.hayrick("audit", score["score_id"], "--verify", "--json").stdout)
    assert (chain["verified"], chain["model_identity"]["engine"]) == (True, "toy")

    for model, status in (({"engine": "toy", "model": "echo"}, 0), (served(scripted_server()), 2)):
        lab.configure("haystack/needle", {**model, "shout": True})
        said = lab.hayrick("plan", status=status).stderr
    assert "'shout' is a setting of toy models, not openai" in said


def test_no_module_compares_the_name_of_another_ones_engine():
    names = "|".join(ENGINES | INTERNAL_ENGINES)
    comparison = re.compile(rf"""([=!]= |\bin [(\[{{]|case )["']({names})["']""")
    sources = (
        path for folder in ("src", "stages", "flows") for path in CHECKOUT.glob(f"{folder}/**/*.py")
    )
    assert [path for path in sources if comparison.search(path.read_text())] == []
