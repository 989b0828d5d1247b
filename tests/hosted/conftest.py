import contextlib
import functools
import threading
from dataclasses import replace
from pathlib import Path

import botocore.session
import certifi
import pytest

from hayrick.core.prompts import Decoding, Prompt, PromptStats, Request
from hayrick.core.replies import Reply
from hayrick.engines.settings import parse_model_settings
from hayrick.inference import batches
from hayrick.inference.reader import read_reply
from hayrick.inference.requests import PlannedRequest
from hayrick.planning.models import resolve_model
from hayrick.planning.resolve import open_pins
from support import network
from support.lab import Lab

SHARED_LOADER = functools.cache(botocore.session.create_loader)


@pytest.fixture(autouse=True)
def guard():
    """No test in this folder can reach any address but those of the servers that it starts."""
    with network.guarded() as guard:
        yield guard


@pytest.fixture(autouse=True)
def one_certificate(tmp_path, monkeypatch):
    """Loading them all for each new client would take most of these tests' time."""
    first, end, _ = Path(certifi.where()).read_text().partition("-----END CERTIFICATE-----")
    (tmp_path / "one.pem").write_text(f"{first}{end}\n")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "one.pem"))


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    """Poll batches sooner, and have botocore parse its description of AWS only once."""
    monkeypatch.setattr(batches, "FIRST_POLL", 0.01)
    monkeypatch.setattr(botocore.session, "create_loader", SHARED_LOADER)


@pytest.fixture
def serve(guard, scripted_server):
    return lambda script: guard.allow(scripted_server(script))


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HAYRICK_STORE", "")
        return Lab(tmp_path_factory.mktemp("hosted") / "workspace").workspace


class Running:
    """An engine, and the reader after it."""

    def __init__(self, model, engine):
        self.model, self.engine = model, engine

    def request(self, prompt, prefixes=(), **decoding):
        prompt = Prompt.user([prompt]) if isinstance(prompt, str) else prompt
        return Request(prompt, self.model.decoding(Decoding(32, **decoding)), prefixes)

    def ask(self, prompt="What is it?", prefixes=(), *, timeout=60, counted=None, **decoding):
        """The reply to one attempt. Raises its Fault."""
        request = self.request(prompt, prefixes, **decoding)
        planned = PlannedRequest("key", 0, "s", PromptStats.of(request.prompt), request.decoding)
        facts = replace(planned.facts(self.model.reasoning), counted_tokens=counted)
        response = self.engine.complete(request, 0, timeout)
        line = Reply(key="key", outcome="failed", response=response, facts=facts)
        return read_reply(line, self.model.provider.parse)


@pytest.fixture
def resolve(workspace):
    return lambda given: resolve_model("m", parse_model_settings(given), open_pins(workspace))


@pytest.fixture
def start(workspace, resolve):
    def start(settings):
        model = resolve(settings)
        starting = model.provider.start(model, workspace, threading.Event())
        return Running(model, running.enter_context(starting))

    with contextlib.ExitStack() as running:
        yield start
