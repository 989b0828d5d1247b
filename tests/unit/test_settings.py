import re

import pytest
from ruamel.yaml import YAML

import hayrick
from hayrick import cli
from hayrick.api.init import write_files
from hayrick.config import params
from hayrick.core.errors import HayrickError
from hayrick.planning.selection import Selection, select
from hayrick.planning.settings import load_settings
from hayrick.planning.specs import wanted_specs
from support.kit import CHECKOUT

MODEL = "models: {m: {engine: openai, model: x}}\n"
DEFAULT = (CHECKOUT / "params.yaml").read_text()


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "params.yaml").write_bytes(text.encode(encoding))
        settings = load_settings(tmp_path / "params.yaml")
        wanted_specs(settings.data)
        return settings

    return load


@pytest.fixture
def edit(tmp_path):
    def edit(text, **flags):
        path = tmp_path / "params.yaml"
        path.write_text(text)
        document = params.read_document(path)
        select(document, Selection(**flags), tmp_path)
        params.save(document, path, changed=True)
        return load_settings(path), path.read_text()

    return edit


def model(settings):
    return f"models: {{m: {{engine: openai, model: x, {settings}}}}}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODEL + "data: {sample: 3}", "data: unknown key 'sample'. Did you mean 'samples'?"),
        (MODEL + "data: {samples: 0}", "data.samples: it should be greater than or equal to 1"),
        (MODEL + "data: {samples: true}", "data.samples: it should be a number"),
        (MODEL + "data: {lengths: [8kb]}", "'8kb' is not a length"),
        (MODEL + "data: {tasks: []}", "data.tasks: it cannot be empty"),
        (MODEL + "data: {tasks: [helm/mrc]}", "Did you mean 'helm/mrcr'?"),
        (MODEL + "data: {scorer: bleu}", "there is no scorer 'bleu'"),
        (MODEL + "data: {overrides: {hlem: {}}}", "Did you mean 'helm'?"),
        (MODEL + "data: {overrides: {starter: {prefil: true}}}", "Did you mean 'prefill'?"),
        (MODEL + "data: {overrides: {starter: {prefill: 3}}}", "a value like False"),
        (MODEL + "data: [", "params.yaml, line 2"),
        (MODEL + "data:\n  seed:\u00a01\n  samples: 2", "no-break spaces"),
        (MODEL + MODEL, 'duplicate key "models"'),
        ("data: {}", "models: this setting is required"),
        ("", "should hold the sections"),
        ("models: {m: {engine: openia, model: x}}", "it should be 'openai', 'anthropic', "),
        (model("base_url: localhost:8000"), "a URL such as"),
        (model("base_url: ['http://a/v1', 'http://b/v1']"), "needs a 'revision'"),
        (model("tensor_parallel: 2"), "'tensor_parallel' is a setting of vllm models"),
        (model("extra_body: {temperature: 1}"), "Hayrick sends 'temperature' itself"),
        ("models: {m: {engine: vllm, model: x, args: --max_model_len=9}}", "'context_window'"),
        ("a: &a [*a]", "params.yaml"),
        (
            "a0: &a0 [x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "aliases",
        ),
        pytest.param("# " + "x" * (1 << 20), "limit of 1 MB", id="too large"),
    ],
)
def test_bad_settings_are_named(load, text, message):
    with pytest.raises(HayrickError, match=re.escape(message)):
        load(text)


@pytest.mark.parametrize(
    "setting",
    [
        "api_key: sk-secret",
        "api_key_env: sk-secret",
        "base_url: 'http://u:sk-secret@h/v1'",
        "a: sk-secret, a: 1",
    ],
)
def test_a_pasted_key_is_refused_without_being_repeated(load, setting):
    with pytest.raises(HayrickError) as raised:
        load(model(setting))
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(load, encoding):
    assert load(f"# café\n{DEFAULT}".replace("\n", "\r\n"), encoding) == load(DEFAULT)


@pytest.mark.parametrize(
    ("comment", "encoding"), [("да", "cp1251"), ("Plzeň", "cp1250"), ("café", "cp1252")]
)
def test_a_file_in_a_code_page_is_refused_and_left_alone(comment, encoding, tmp_path):
    root = hayrick.init(tmp_path / "workspace")
    content = f"{MODEL}# {comment}\n".encode(encoding)
    (root / "params.yaml").write_bytes(content)
    with pytest.raises(HayrickError, match=r"params\.yaml, line 2: .* Save the file as UTF-8"):
        hayrick.run(workspace=root, samples=1)
    assert (root / "params.yaml").read_bytes() == content


def test_an_encoding_is_checked_and_has_one_name(load):
    assert load(MODEL + "data: {encoding: Windows-1250}").data.encoding == "cp1250"
    for wrong in ("ansii", "base64"):
        with pytest.raises(HayrickError, match=f"data.encoding: '{wrong}' is not an encoding"):
            load(MODEL + f"data: {{encoding: {wrong}}}")


def test_values_that_yaml_reads_as_dates_and_numbers_stay_text(load):
    chosen = load(model("trial: 2026-01-31, revision: 0012345")).models["m"]
    assert (chosen.trial, chosen.revision) == ("2026-01-31", "0012345")


def test_the_helm_lines_work_once_uncommented(load):
    settings = load(re.sub(r"# (- helm|overrides:|mine:)", r"\1", DEFAULT))
    helm = [spec for spec, _ in wanted_specs(settings.data) if spec.task.startswith("helm/")]
    assert [(spec.length, spec.samples) for spec in helm] == [(131072, 100)] * 5
    assert list(settings.models) == ["smol", "mine"]


def test_the_narrowest_setting_wins(load):
    overrides = "{helm/mrcr: {samples: 1}, helm: {samples: 2, max_words: 4k}}"
    settings = load(
        MODEL + f"data: {{tasks: [helm, starter], samples: 3, lengths: 8k, overrides: {overrides}}}"
    )
    chosen = {spec.task: (spec.samples, spec.length) for spec, _ in wanted_specs(settings.data)}
    assert chosen["helm/mrcr"] == (1, 4096)
    assert chosen["helm/ruler_squad"] == (2, 4096)
    assert chosen["haystack/needle"] == (3, 8192)


def test_writing_null_does_not_change_how_dvc_writes_its_lock(edit, tmp_path):
    assert "seed: null" in edit(DEFAULT, samples=5)[1]
    YAML().dump({"seed": None}, tmp_path / "dvc.lock")
    assert (tmp_path / "dvc.lock").read_text() == "seed:\n"


BLOCKS = """\
data:
  tasks:  # one
    - starter  # two
  # three
models:
  # four
  old:
    engine: openai  # five
    model: old
    base_url: http://localhost:1/v1
    revision: v7
# six
judge: null  # seven
"""


@pytest.mark.parametrize("text", [DEFAULT, BLOCKS], ids=["default", "blocks"])
def test_flags_keep_every_comment(edit, text):
    flags = {
        "tasks": ["helm"],
        "lengths": ["8k", "100"],
        "samples": 5,
        "mirror": "m",
        "judge": "openai:j",
    }
    settings, written = edit(text, models=["openai:org/a", "openai:other/a"], **flags)
    assert (settings.data.tasks, settings.data.lengths, settings.data.samples) == (
        ("helm",),
        (8192, 100),
        5,
    )
    assert [chosen.model for chosen in settings.models.values()] == ["org/a", "other/a"]
    for comment in re.findall("#.*", text):
        assert written.count(comment) == text.count(comment)


def test_a_new_model_keeps_the_server_but_not_the_old_models_identity(edit, scripted_server):
    (server := scripted_server()).entry = {"id": "new"}
    settings, _ = edit(BLOCKS.replace("http://localhost:1/v1", server.url), models="openai:new")
    assert (settings.models["new"].base_url, settings.models["new"].revision) == (
        (server.url,),
        None,
    )
    settings, written = edit(BLOCKS, models="openai:old")
    assert (settings.models["old"].revision, written) == ("v7", BLOCKS)


def test_a_server_flag_needs_a_served_model(edit):
    with pytest.raises(HayrickError, match="--base-url needs"):
        edit(DEFAULT, base_url="http://localhost:1/v1")


def test_a_named_key_does_not_follow_a_model_to_another_host(edit):
    text = model("base_url: 'http://localhost:1/v1', api_key_env: KEY")
    assert edit(text, base_url="http://localhost:2/v1\r")[0].models["m"].api_key_env == "KEY"
    assert edit(text, base_url="http://127.0.0.1:1/v1")[0].models["m"].api_key_env is None


def test_a_header_from_the_environment_does_not_follow_a_model_to_another_host(edit):
    headers = {"Authorization": "Token ${TOKEN}", "X-Team": "TEAM_KEY", "X-Route": "eu"}
    text = model(f"base_url: 'http://localhost:1/v1', headers: {headers}")
    assert edit(text, base_url="http://localhost:2/v1")[0].models["m"].headers == headers
    assert edit(text, base_url="http://127.0.0.1:1/v1")[0].models["m"].headers == {"X-Route": "eu"}


def test_depths_may_be_percentages_and_a_scorer_in_capitals(tmp_path):
    (path := tmp_path / "params.yaml").write_text(
        "data: {questions: {q: {file: q.csv, depths: [0%, 50 %, 1], scorer: F1}}}\n"
        "models: {m: {engine: openai, model: m}}"
    )
    declared = load_settings(path).data.questions["q"]
    assert (declared.depths, declared.scorer) == ((0, 0.5, 1), "f1")


@pytest.mark.parametrize(
    "words",
    [
        "plan --samples 0",
        "plan --length 8kb",
        "plan --questions-per-haystack 999",
        "plan --model openia:x",
        "plan --model python:rag",
        "plan --base-url localhost:8000",
        "plan --concurrency 0",
        "plan --judge openia:x",
        "plan --judge openai:x --judge-base-url nowhere",
        "export starter --length 8kb",
        "export starter --seed -1",
        "import-replies log --name x --samples 0",
        "fetch --mirror m --length 8kb",
        "gate --baseline x --alpha 2",
    ],
)
def test_a_bad_flag_is_named_and_the_file_is_not_blamed(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path)
    (tmp_path / "params.yaml").write_text(model("base_url: 'http://127.0.0.1:9/v1'"))
    assert cli.main(words.split()) == 2
    assert capsys.readouterr().err.startswith(f"error: {words.split()[-2]}: ")


def test_a_bad_argument_is_named_but_not_blamed_for_the_files_fault(edit):
    with pytest.raises(HayrickError, match=r"^argument 'lengths': '1.5' is not a length"):
        edit(MODEL, lengths=1.5)
    with pytest.raises(HayrickError, match=r"^params.yaml: data.repeats: "):
        edit(MODEL + "data: {repeats: 0}", samples=2)
    with pytest.raises(HayrickError, match=r"^params.yaml: models.m: unknown key"):
        edit(model("windw: 8k"), models="openai:x", concurrency=2)
