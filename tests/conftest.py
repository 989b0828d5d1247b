import contextlib
import gc
import os
import shutil
import signal

import pytest
from huggingface_hub import constants
from hypothesis import settings

from hayrick import benchmarks
from hayrick.flows.server import embedded_server
from hayrick.inference import throttle
from hayrick.sources import retries
from support import kit
from support.lab import Lab
from support.servers import FaultServer, ScriptedServer
from support.tasks import make_task
from support.tokenizers import save_word_tokenizer

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Test processes run side by side, and torch's threads spin while they wait for a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(50_000)  # As Hayrick's commands do.


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Keep each test from the developer's own keys, servers, stores and workspace."""
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "PREFECT_API_URL", "PREFECT_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    for name in [
        n for n in os.environ if n.startswith(("ANTHROPIC_", "GEMINI_", "GOOGLE_", "AWS_"))
    ]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "aws"))
    monkeypatch.setenv("HAYRICK_STORE", "")
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc-site"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("HF_HOME", constants.HF_HOME)  # Models stay cached.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(throttle, "FIRST_PAUSE", 0.002)
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.002)
    monkeypatch.setattr(os, "fsync", os.fstat)  # No test can cut the power, so none waits for disk.
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def quick_collections():
    """Spare the garbage collector what is loaded already. One visit to it all takes a second."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def mirror():
    return kit.require() / "mirror"


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory):
    """What `hayrick init` makes. Copying it is much quicker than making another."""
    top = tmp_path_factory.mktemp("new")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_SITE_CACHE_DIR", str(top / "dvc-site"))
        patch.setenv("XDG_CONFIG_HOME", str(top / "config"))
        return Lab(top / "workspace").root


@pytest.fixture
def lab(tmp_path, new_workspace):
    return Lab(shutil.copytree(new_workspace, tmp_path / "workspace"), init=False)


@pytest.fixture
def fault_server():
    """Start `tools/fault_server.py` with the given flags."""
    with contextlib.ExitStack() as running:
        yield lambda *flags: running.enter_context(FaultServer(*flags))


@pytest.fixture
def scripted_server():
    """Start a loopback server that answers with the given function."""
    with contextlib.ExitStack() as running:
        yield lambda *script, **options: running.enter_context(ScriptedServer(*script, **options))


@pytest.fixture
def custom_task(monkeypatch):
    """Register a task made of the given prompts, for stages that run in this process."""

    def register(prompts, **fields):
        task = make_task(prompts, **fields)
        monkeypatch.setitem(benchmarks.TASKS, task.name, task)
        return task.name

    return register


@pytest.fixture(scope="session")
def word_tokenizer(tmp_path_factory):
    return str(save_word_tokenizer(tmp_path_factory.mktemp("words")))


@pytest.fixture(scope="session")
def smol():
    """The name of a small real model."""
    return SMOL


@pytest.fixture(scope="session")
def prefect_url(tmp_path_factory):
    home = tmp_path_factory.mktemp("prefect")
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as running:
        patch.setenv("PREFECT_HOME", str(home))
        url = running.enter_context(embedded_server(home, home / "server.log"))
        patch.undo()
        yield url


@pytest.fixture
def prefect(prefect_url, monkeypatch):
    """A real Prefect server that is already running, as PREFECT_API_URL names it."""
    monkeypatch.setenv("PREFECT_API_URL", prefect_url)
    return prefect_url
