"""The official mark follows what each benchmark's own code does."""

from dataclasses import replace

import pytest

from hayrick.config.settings import DataSettings
from hayrick.engines.base import Model
from hayrick.engines.settings import parse_model_settings
from hayrick.planning.fitting import evaluations_of
from hayrick.planning.models import resolve_model
from hayrick.planning.plans import Evaluation
from hayrick.planning.specs import wanted_specs
from hayrick.scoring.deviations import deviations
from hayrick.storage.store import Store
from hayrick.tokens.pins import Pins
from support.lab import served

RULER, HELMET, HELM = "ruler/vt", "helmet/nq", "helm/ruler_squad"
LONGBENCH, INFINITE = "longbench_v2/direct", "infinitebench/passkey"
MRCR, LONGPROC = "mrcr/2needle", "longproc/countdown"
ALL = (RULER, HELMET, HELM, LONGBENCH, INFINITE, MRCR, LONGPROC)
OPENAI = "https://api.openai.com/v1"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"


@pytest.fixture
def deviations_of(tmp_path, word_tokenizer):
    """The deviations of a served open model at a task's greatest length. Nothing is sent."""

    def find(task, options=None, **given):
        usual = {"base_url": "http://127.0.0.1/v1", "tokenizer": word_tokenizer, "prefill": True}
        settings = parse_model_settings({"engine": "openai", "model": "m"} | usual | given)
        model = resolve_model("m", settings, Pins(Store(tmp_path / "store")), ask=False)
        data = DataSettings.parse({"tasks": task, "overrides": {task: options or {}}}, "test")
        return deviations(evaluations_of(wanted_specs(data), [model], None)[-1], [], model, None, 0)

    return find


@pytest.mark.parametrize("task", ALL)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"omit": ["top_p"]},
        {"top_p": 1},
        {"omit": ["stop", "seed"]},
        {"extra_body": {"repetition_penalty": 1.0, "top_k": -1, "user": "me"}},
    ],
)
def test_settings_that_change_nothing_are_official(task, settings, deviations_of):
    assert deviations_of(task, **settings) == []


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        (HELMET, {"thinking_tokens": 32768}),
        (HELMET, {"options": {"newline_stop": False}}),
        (HELMET, {"thinking_tokens": 32768, "options": {"newline_stop": False}}),
        ("helmet/asqa", {"thinking_tokens": 32768}),
        (HELMET, {"completions": False, "base_url": GEMINI}),
        (RULER, {"prefill": None, "base_url": GEMINI}),
        (RULER, {"prefill": None, "base_url": OPENAI}),
        (RULER, {"prefill": None, "mode": "completion"}),
        (INFINITE, {"tokenizer": None}),
        (INFINITE, {"omit": ["temperature", "top_p"], "tokenizer": None, "thinking_tokens": 9000}),
        (MRCR, {"omit": ["temperature"], "tokenizer": None}),
        (LONGPROC, {"max_tokens": 9216}),
        *((task, {"prefill": None}) for task in ALL if task != RULER),
    ],
)
def test_what_a_benchmarks_own_code_does_is_official(task, settings, deviations_of):
    assert deviations_of(task, **settings) == []


@pytest.mark.parametrize(
    ("task", "settings", "named"),
    [
        (RULER, {"prefill": None}, "set 'prefill: true'"),
        (RULER, {"prefill": False}, "set 'prefill: true'"),
        (RULER, {"thinking_tokens": 32768}, "max_tokens 32798, not 30"),
        (HELMET, {"completions": False}, "set 'completions: true'"),
        (HELMET, {"thinking_tokens": 1000}, "max_tokens 1020, not 20"),
        (HELMET, {"options": {"shots": 0}}, "shots 0, not 2"),
        (HELM, {"omit": ["temperature"], "tokenizer": None}, "temperature not sent, not 0.0"),
        (HELM, {"extra_body": {"repetition_penalty": 1.1, "user": "me"}}, ": repetition_penalty"),
        (LONGBENCH, {"top_p": 0.9}, "top_p 0.9, not unset"),
        (LONGBENCH, {"tokenizer": None}, "nothing is cut"),
        ("longbench_v2/cot", {"max_tokens": 1024}, "1024, not 128 in the second request"),
        (INFINITE, {"omit": ["temperature"]}, "temperature not sent, not 1.0"),
        (MRCR, {"temperature": 0.5}, "temperature 0.5, not 0.0"),
        (LONGPROC, {"max_tokens": 9216, "options": {"lengths": "2k"}}, "9216, not 3072"),
    ],
)
def test_anything_else_is_one_deviation_that_names_it(task, settings, named, deviations_of):
    (found,) = deviations_of(task, **settings)
    assert named in found


@pytest.mark.parametrize(("owner", "is_open"), [("vllm", True), ("a-company", False)])
def test_a_server_can_show_that_its_model_is_open(owner, is_open, lab, mirror, scripted_server):
    server = scripted_server()
    server.entry["owned_by"] = owner
    (score,) = lab.run(RULER, served(server), lengths="4k", samples=1, mirror=mirror)
    assert any("'prefill: true'" in reason for reason in score.deviations) == is_open


@pytest.mark.parametrize("engine", ["bedrock", "gemini", "openai"])
def test_plain_completions_are_advised_only_where_the_engine_takes_them(engine):
    spec = replace(wanted_specs(DataSettings(tasks=HELMET))[0][0], chat_only=True)
    settings = parse_model_settings({"engine": engine, "model": "gemma-3"})
    model = Model("m", settings, {}, open_weights=True)
    found = deviations(Evaluation("m", spec, None), [], model, None, 0)
    (reason,) = (each for each in found if "plain completion" in each)
    assert ("'completions: true'" in reason) == (engine == "openai")
