"""Settings for a process that is wholly Hayrick's: a command or a stage."""

import atexit
import gc

# Set by `hayrick run`, which shows a stage's message itself, after the scores and without DVC's.
ERROR_FILE = "HAYRICK_ERROR_FILE"


def collect_garbage_rarely() -> None:
    """Searching for cycles, while large libraries load and at exit, is a third of their import."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
