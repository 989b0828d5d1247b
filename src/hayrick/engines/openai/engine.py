"""The running engine: a client that sends batches too, and watches which model answers."""

import threading
from collections.abc import Mapping

from hayrick.core.prompts import Request
from hayrick.core.replies import Fault, Response
from hayrick.engines.base import Model
from hayrick.engines.openai.batches import BatchClient
from hayrick.engines.openai.recognition import Sighting, sightings, still_serves
from hayrick.engines.openai.settings import OpenAISettings
from hayrick.storage.store import Store


class OpenAIEngine(BatchClient):
    def __init__(self, model: Model[OpenAISettings], keys: Mapping[str, str], store: Store) -> None:
        super().__init__(model.settings, keys, model.reasoning.vanishing, store.root)
        known = sightings(store, model.identity)
        self._expected = next((s for s in known if s.tag == model.identity.get("served")), None)
        self._recognized, self._recognizing = set[int](), threading.Lock()

    def complete(self, request: Request, replica: int, timeout: float) -> Response:
        try:
            response = super().complete(request, replica, timeout)
        except Fault:
            self._recognized.discard(replica)
            raise
        if response.status in (502, 503):  # As a proxy answers while its server restarts.
            self._recognized.discard(replica)
        elif response.status == 200 and self._expected:
            self._require_same_model(replica, self._expected)
        return response

    def _require_same_model(self, replica: int, expected: Sighting) -> None:
        """Keep no reply from a replica that is new, or may have restarted, until it is checked."""
        with self._recognizing:
            if replica not in self._recognized and not still_serves(self, replica, expected):
                url = self.settings.base_url[replica]
                raise Fault(
                    "fatal", f"{url} serves another model than the run began with; run again"
                )
            self._recognized.add(replica)
