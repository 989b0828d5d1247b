"""Runs inside vLLM, whose own check of the key leaves routes such as /invocations open."""

import hmac
import os
from typing import Any


class RequireKey:
    """ASGI middleware that lets through only the health check, and requests with the key."""

    def __init__(self, app: Any) -> None:
        self._app, self._wanted = app, f"Bearer {os.environ['VLLM_API_KEY']}".encode()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        given = dict(scope.get("headers", ())).get(b"authorization", b"")
        if scope.get("path", "/health") == "/health" or hmac.compare_digest(given, self._wanted):
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
