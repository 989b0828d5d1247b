"""What a model's configuration and settings make vLLM serve."""

import contextlib
import json
import random

import pytest

from hayrick.core.errors import HayrickError
from hayrick.engines.vllm.provider import PROVIDER
from hayrick.engines.vllm.settings import VllmSettings
from hayrick.planning.models import resolve_model
from hayrick.storage.store import Store
from hayrick.tokens.pins import Pins

LENGTH, UNSCALED = "max_position_embeddings", "original_max_position_embeddings"
YARN = {"rope_type": "yarn", "factor": 4.0, UNSCALED: 1000}
LINEAR = {"rope_type": "linear", "factor": 8.0}
LLAMA = {"model_type": "llama", LENGTH: 1000, "rope_theta": 5e5}
GEMMA = {"model_type": "gemma3_text", LENGTH: 8000, "rope_scaling": LINEAR}
SCALED = {"rope_parameters": {**YARN, "rope_theta": 5e5}, LENGTH: 4000}


@pytest.fixture
def resolve(tmp_path):
    for name in ("model/model.safetensors", "model/tokenizer.json", "lora/adapter_config.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{}")
    (tmp_path / "port.yaml").write_text("port: 8000")
    pins = Pins(Store(tmp_path / "store"), locate=tmp_path.joinpath)

    def resolve(config=LLAMA, **settings):
        (tmp_path / "model/config.json").write_text(json.dumps(config))
        return resolve_model("m", VllmSettings(engine="vllm", model="model", **settings), pins)

    return resolve


def overrides(model):
    (flag,) = (flag for flag in model.settings.flags if flag.name == "--hf-overrides")
    return json.loads(flag.values[0])


@pytest.mark.parametrize(
    ("config", "window"),
    [
        (GEMMA, 8000),
        ({"model_type": "gemma3", "text_config": GEMMA}, 8000),
        ({"model_type": "gemma3", "text_config": {"rope_scaling": LINEAR}}, 131072),
        ({**LLAMA, "rope_scaling": {"type": "linear", "factor": 2}}, 2000),
        ({**LLAMA, "rope_parameters": {"full_attention": LINEAR, "sliding_attention": {}}}, 8000),
        ({**LLAMA, "rope_scaling": {"type": "dynamic", "factor": None, "alpha": 50}}, 1000),
        ({**LLAMA, "rope_scaling": {"rope_type": "llama3", "factor": 8, UNSCALED: 500}}, 1000),
        ({**LLAMA, "rope_scaling": {"type": "su", "factor": 4}, UNSCALED: 250}, 250),
        ({**LLAMA, "rope_scaling": {"type": "yarn", "factor": 4}}, 1000),
        ({**LLAMA, "rope_scaling": {**YARN, UNSCALED: 250}}, 1000),
        ({**LLAMA, "rope_scaling": YARN}, 4000),
        ({**LLAMA, "model_max_length": 9000}, 9000),
        ({"n_positions": 1024}, 1024),
        ({"model_type": "mamba"}, None),
    ],
)
def test_a_window_is_scaled_once(config, window, resolve):
    model = resolve(config)
    assert (model.own_window, "serving" in model.identity) == (window, False)


def test_yarn_in_the_configuration_lengthens_the_window_that_vllm_allows(resolve):
    assert overrides(resolve({**LLAMA, "rope_scaling": YARN})) == {LENGTH: 4000}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (LLAMA, SCALED),
        ({"model_type": "llama", LENGTH: 1000, "rope_parameters": {"rope_theta": 5e5}}, SCALED),
        ({"model_type": "llama4_text", LENGTH: 1000}, SCALED),  # Its class's default theta.
        ({**LLAMA, "model_type": "its_own_code"}, SCALED),
        ({"model_type": "llava", "text_config": LLAMA}, {"text_config": SCALED}),
        ({"model_type": "its_own_code", "text_config": LLAMA}, {"text_config": SCALED}),
        ({**LLAMA, "model_type": "qwen2_5_vl"}, {"text_config": SCALED}),  # Nested when loaded.
    ],
)
def test_scaling_is_merged_where_vllm_reads_it(config, expected, resolve):
    model = resolve(config, rope_scaling=YARN)
    assert (overrides(model), model.own_window) == (expected, 4000)


def test_only_the_full_attention_layers_are_scaled(resolve):
    model = resolve(GEMMA, rope_scaling={"factor": 16.0})
    layers = {
        "full_attention": {"rope_type": "linear", "factor": 16.0, "rope_theta": 1e6},
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
    }
    assert overrides(model) == {"rope_parameters": layers, LENGTH: 16000}
    assert model.own_window == 16000


@pytest.mark.parametrize(
    "settings",
    [
        {"rope_scaling": YARN, "args": ["--hf-overrides", '{"other": 1}']},
        {"rope_scaling": {"rope_type": "yarn", "factor": 4}, "args": "--hf_overrides.other=1"},
        {"args": ["--hf-overrides", json.dumps({"rope_parameters": YARN, "other": 1})]},
        {"args": [f"--hf-over={json.dumps({'rope_scaling': YARN, 'other': 1})}"]},
    ],
)
def test_the_users_overrides_are_kept_and_merged_too(settings, resolve):
    assert overrides(resolve(**settings)) == {**SCALED, "other": 1}


def test_every_spelling_of_an_adapter_is_one_model(resolve, tmp_path):
    described = json.dumps({"name": "b", "path": "lora", "base_model_name": "model"})
    spellings = (
        *("--lora-modules a=lora", "--lora_modules=a=./lora", f"--lora-mod c={tmp_path}/lora"),
        ["--lora-modules", described],
    )
    ids = {resolve(args=args).id for args in spellings}
    (tmp_path / "lora/optimizer.pt").touch()
    assert ids == {resolve(args=spellings[0]).id} != {resolve().id}


@pytest.mark.parametrize(
    ("args", "gpus"),
    [
        ("-pp 2", 4),
        ("-pp=2 -dp 3", 12),
        ("--pipeline_parallel_size=2 --data-parallel-size 2", 8),
        ("--pipeline-parallel 4 -pp 2", 4),
        ("--prefill-context-parallel-size 2", 4),
        ("-pcp 2 -dcp 2 -ep", 4),
        ("-dp 4 --data-parallel-size-local 2", 4),
        ("-pp 2 --nnodes 2", 2),
    ],
)
def test_the_gpus_that_a_cluster_reserves(args, gpus, resolve):
    model = resolve(tensor_parallel=2, args=args)
    assert (model.capabilities.gpus, model.identity["serving"]) == (gpus, {"args": args.split()})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"args": "--lora-modules a=lora b=model"}, "exactly one adapter"),
        ({"args": "--lora-modules a=lora --lora-modules b=lora"}, "exactly one adapter"),
        ({"args": "--lora-modules lora"}, "NAME=PATH"),
        ({"args": "--lora-modules a=./none"}, "Name an adapter's folder"),
        ({"args": '--lora-modules {"name":"a"}'}, "single quotes"),
        ({"args": "--config none.yaml"}, "Cannot read none.yaml"),
        ({"args": "--config=port.yaml"}, "one '--config FILE'"),
        ({"args": "--config port.yaml"}, "take --port out of port.yaml"),
        ({"args": "-pp two"}, "whole number"),
        ({"args": "--hf-overrides.rope_theta 9", "rope_scaling": YARN}, "set twice"),
        ({"args": "--hf-config-path other", "rope_scaling": YARN}, "--hf-config-path"),
        ({"rope_scaling": {"factor": 4}}, "no 'rope_type'"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "no 'factor'"),
        ({"rope_scaling": {**YARN, "factor": "four"}}, "wrong kind"),
        ({"rope_scaling": {"full_attention": YARN}}, "same shape"),
        ({"config": {"model_type": "gpt2"}, "rope_scaling": YARN}, "If the model uses rope"),
        (
            {
                "config": {"model_type": "gemma3", "text_config": GEMMA},
                "args": "--hf-overrides.text_config.rope_parameters.factor 16",
            },
            "would ignore",
        ),
    ],
)
def test_what_is_ambiguous_is_refused(settings, message, resolve):
    with pytest.raises(HayrickError, match=message):
        resolve(**settings)


def test_any_arguments_give_a_model_or_a_message(resolve):
    words = [
        *("--hf-overrides", "--hf-overrides.text_config", "--hf-overrides.rope_scaling.factor"),
        *("--hf-overrides.a+", "--hf-overrides.a", "--hf-overrides.rope_parameters", "--config"),
        *(
            "--lora-modules",
            "-pp",
            "--",
            "-",
            "",
            "0",
            "2",
            "[1]",
            "null",
            "{}",
            "a=lora",
            "=",
            "²",
        ),
        *('{"rope_parameters": 3}', '{"text_config": [1]}', '{"max_position_embeddings": "x"}'),
    ]
    draw, resolved = random.Random(0), 0
    for _ in range(600):
        args = draw.choices(words, k=draw.randint(1, 4))
        PROVIDER.superseded({"serving": {"args": args}})
        with contextlib.suppress(HayrickError):
            resolved += resolve(args=args).capabilities.gpus > 0
    assert 100 < resolved < 600


@pytest.mark.parametrize(
    ("serving", "reason"),
    [
        ({"rope_scaling": YARN}, "rope"),
        ({"args": ["--hf-overrides", json.dumps({"rope_parameters": YARN})]}, "rope"),
        ({"args": ["--enable-lora", "--lora_modules=a=lora"]}, "adapter"),
        ({"args": ["--enable-lora", "--hf-overrides", '{"other": 1}']}, None),
        ({"args": ["--hf-overrides.text_config.rope_parameters.rope_theta", "9"]}, None),
        ({"quantization": "fp8"}, None),
    ],
)
def test_only_what_was_served_wrongly_is_superseded(serving, reason, resolve):
    now = resolve(**serving).identity
    stored = {**now, "serving": serving}  # As the last release wrote it.
    assert PROVIDER.superseded(now) is None
    if reason:
        assert stored != now
        assert reason in PROVIDER.superseded(stored)
    else:
        assert (stored, PROVIDER.superseded(stored)) == (now, None)


def test_an_edit_of_the_options_file_makes_another_model(resolve, tmp_path):
    def model_id(options):
        (tmp_path / "serve.yaml").write_text(options)
        return resolve(args="--config serve.yaml").id

    assert model_id("max-num-seqs: 4") == model_id("max-num-seqs: 8") != model_id("seed: 1")


def test_longropes_long_factors_make_another_model(resolve):
    config = {**LLAMA, LENGTH: 8000, UNSCALED: 1000, "rope_scaling": {"type": "longrope"}}
    ids = [resolve(config, context_window=window).id for window in (None, 1000, 2000, 8000)]
    assert ids[0] == ids[1] != ids[2] == ids[3]


def test_the_templates_default_options_are_known(resolve):
    model = resolve(args="""--default-chat-template-kwargs '{"enable_thinking": false}'""")
    assert model.settings.template_options == {"enable_thinking": False}
