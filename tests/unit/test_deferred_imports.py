"""Packages whose code is put off until they are used."""

import gc
import sys
import weakref

from hayrick.core.imports import without_garbage_collection
from support.lab import command

USE = """
import sys
from hayrick.core.imports import defer

for name in ("openai.types", "sys", "not_installed", "json.not_there"):
    defer(name)
import openai

openai.OpenAI(api_key="none").close()
assert "openai.types.model" not in sys.modules
from openai.types import Model
assert openai.types.Model is Model and openai.types.chat.ChatCompletion
assert not hasattr(openai.types, "NoSuchName")
"""


def test_a_deferred_package_loads_whole_when_it_is_used():
    command(sys.executable, "-c", USE)


def test_garbage_from_before_a_large_import_is_still_freed():
    gc.unfreeze()  # As in a program that leaves the collector alone.

    class Cycle:
        pass

    model = Cycle()
    model.itself, alive = model, weakref.ref(model)
    with without_garbage_collection():
        assert not gc.isenabled() or gc.get_freeze_count()
    del model
    gc.collect()
    assert gc.isenabled()
    assert alive() is None
