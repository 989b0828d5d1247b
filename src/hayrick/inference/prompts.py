"""Fetch a job's prompts in any order, in memory that does not grow with their number."""

import pickle
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from hayrick.core.errors import HayrickError
from hayrick.core.prompts import Prompt
from hayrick.inference.requests import Job, PlannedRequest


class PromptReader:
    """Reads the haystack once, in order. A prompt that is passed before its turn waits on disk."""

    def __init__(self, job: Job, scratch: Path) -> None:
        self._haystack, self._scratch = job.haystack, scratch
        self._wanted = {request.position for request in job.requests if request.prompt is None}
        self._stream = self._read()
        self._spool: IO[bytes] | None = None
        self._offsets: dict[int, int] = {}
        self._lock = threading.Lock()

    def _read(self) -> Iterator[tuple[int, Prompt]]:
        from hayrick.data.haystacks import read_haystack

        yield from enumerate(sample.prompt for sample in read_haystack(self._haystack))

    def take(self, request: PlannedRequest) -> Prompt:
        """The prompt of a request. Each can be taken once."""
        with self._lock:
            prompt = request.prompt or self._find(request.position)
        # A reply would otherwise be stored under the key of a prompt that was never sent.
        if prompt is None or prompt.digest() != request.outline.digest:
            raise HayrickError(
                f"{self._haystack} was changed after it was validated. "
                "Delete data/haystacks and the store's cache folder, and run again."
            )
        return prompt

    def _find(self, wanted: int) -> Prompt | None:
        if self._spool and wanted in self._offsets:
            self._spool.seek(self._offsets.pop(wanted))
            waiting: Prompt = pickle.load(self._spool)
            return waiting
        for position, prompt in self._stream:
            if position == wanted:
                return prompt
            if position in self._wanted:
                self._scratch.mkdir(parents=True, exist_ok=True)
                self._spool = self._spool or tempfile.TemporaryFile(dir=self._scratch)  # noqa: SIM115
                self._offsets[position] = self._spool.seek(0, 2)
                pickle.dump(prompt, self._spool)
        return None

    def close(self) -> None:
        with self._lock:
            self._stream = iter(())
            if self._spool:
                self._spool.close()
                self._spool = None
