"""The stages of dvc.yaml. Each module has a function `run`, and DVC runs it with `python -m`."""

import sys

from hayrick.stages.runner import prepare_process

if any(word.startswith(f"{__name__}.") for word in sys.orig_argv[1:]):
    prepare_process()  # Before the stage's own imports, which Ctrl-C may interrupt.
