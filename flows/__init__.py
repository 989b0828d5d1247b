"""The Prefect flows: sending requests, and the scheduled evaluation."""

import os

# Hayrick reports a failure itself, in one message. Set this to INFO to see Prefect's side.
os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
