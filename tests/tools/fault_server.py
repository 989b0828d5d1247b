#!/usr/bin/env python3
"""A loopback OpenAI-compatible server that misbehaves on request (standard library only).

    fault_server.py --port 0 --latency 0.2 --fault 429=0.05 --fault drop=0.05 --seed 1

The first output line is the base URL. Routes: GET /v1/models, POST /v1/chat/completions and
/v1/completions (JSON or SSE; one prompt, one choice), GET /stats. `--help` lists the flags.
A token is a whitespace-separated word. The prompt is the message texts joined by newlines.
The reply is `--reply`, or "reply " + the first 12 hex digits of the prompt's SHA-256; `stop`
and `max_tokens` cut it. Checks, in order: --api-key (401), body (400), --context-words (400),
--quota (429 insufficient_quota), --capacity (429), then one draw among `--fault KIND=RATE`:
    429, 500, 503           error body; 429 carries Retry-After
    drop, hang              close without a reply: at once, or after --hang-seconds
    truncated               200 whose JSON stops halfway (SSE: mid-event, no [DONE])
    empty                   200 with "choices": []
    length, content_filter  200 with null content and that finish_reason
A draw depends only on the seed, the prompt and its number of earlier draws, never on timing.
The prefix cache (--cache-words) holds 16-word blocks, is read on arrival, is filled after the
latency, and evicts the least recently used prompt tail first.
/stats: requests (all POSTs); completed (good replies sent); abandoned (client left first);
distinct_completed and completed_more_than_once (prompts); faults (by kind, refusals too);
peak_concurrency; connections; prompt_words and cached_words (summed over completed).
"""

import argparse
import contextlib
import hashlib
import json
import random
import select
import threading
from collections import Counter, OrderedDict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
BLOCK = 16
KINDS = ("429", "500", "503", "drop", "hang", "truncated", "empty", "length", "content_filter")
TOTALS = "requests completed abandoned peak_concurrency connections prompt_words cached_words"
ERRORS = {  # kind: (status, error type, error code)
    "auth": (401, "invalid_request_error", "invalid_api_key"),
    "bad_request": (400, "invalid_request_error", None),
    "not_found": (404, "invalid_request_error", "unknown_url"),
    "context": (400, "invalid_request_error", "context_length_exceeded"),
    "quota": (429, "insufficient_quota", "insufficient_quota"),
    **dict.fromkeys(("capacity", "429"), (429, "requests", "rate_limit_exceeded")),
    **{str(status): (status, "server_error", None) for status in (500, 503)},
}


def prompt_of(body: Json, chat: bool) -> str:
    """Flatten a request to text; token ids count as words."""
    if chat:
        texts = [message.get("content") or "" for message in body["messages"]]
        return "\n".join(t if isinstance(t, str) else "".join(p["text"] for p in t) for t in texts)
    prompt = body["prompt"]
    if isinstance(prompt, list) and not isinstance(prompt[0], int):
        (prompt,) = prompt
    return prompt if isinstance(prompt, str) else " ".join(map(str, prompt))


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(("127.0.0.1", args.port), Handler)
        self.args, self.lock, self.active = args, threading.Lock(), 0
        self.totals = dict.fromkeys(TOTALS.split(), 0)
        self.faults, self.draws, self.done = Counter[str](), Counter[str](), Counter[str]()
        self.cache: OrderedDict[int, None] = OrderedDict()

    def admit(self, digest: str) -> str:
        """Name the fault this request meets ("" for none). The caller holds the lock."""
        if self.args.quota is not None and self.draws.total() >= self.args.quota:
            return "quota"
        if self.args.capacity and self.active >= self.args.capacity:
            return "capacity"
        roll = random.Random(f"{self.args.seed}:{digest}:{self.draws[digest]}").random()
        self.draws[digest] += 1
        for kind, rate in sorted(self.args.fault):
            if (roll := roll - rate) < 0:
                return str(kind)
        return ""


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: Server

    def log_message(self, format: str, *args: Any) -> None:
        """Stay silent; /stats is the record."""

    def handle(self) -> None:
        with self.server.lock:
            self.server.totals["connections"] += 1
        with contextlib.suppress(ConnectionError):
            super().handle()

    def send(self, status: int, text: str, **headers: str) -> None:
        self.send_response(status)
        headers = {"Content_Type": "application/json", "Content_Length": str(len(text)), **headers}
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(text.encode("ascii"))

    def refuse(self, kind: str, message: str = "") -> None:
        status, type_, code = ERRORS[kind]
        with self.server.lock:
            self.server.faults[kind] += 1
        error = {"message": message or code or type_, "type": type_, "code": code}
        error["param"] = "messages" if kind == "context" else None
        wait = {"Retry_After": f"{self.server.args.retry_after:g}"} if type_ == "requests" else {}
        self.send(status, json.dumps({"error": error}), **wait)

    def authorized(self) -> bool:
        key = self.server.args.api_key
        return not key or self.headers.get("Authorization") == f"Bearer {key}"

    def do_GET(self) -> None:
        server = self.server
        if self.path == "/stats":
            with server.lock:
                stats: Json = {**server.totals, "faults": dict(server.faults)}
                stats["distinct_completed"] = len(server.done)
                stats["completed_more_than_once"] = sum(n > 1 for n in server.done.values())
            return self.send(200, json.dumps(stats))
        if self.path != "/v1/models" or not self.authorized():
            return self.refuse("not_found" if self.authorized() else "auth")
        model = {"id": server.args.model, "object": "model", "created": 0, "owned_by": "test"}
        model["max_model_len"] = server.args.context_words
        self.send(200, json.dumps({"object": "list", "data": [model]}))
        return None

    def do_POST(self) -> None:
        server, args, totals = self.server, self.server.args, self.server.totals
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chat = self.path == "/v1/chat/completions"
        with server.lock:
            totals["requests"] += 1
        if not (chat or self.path == "/v1/completions") or not self.authorized():
            return self.refuse("not_found" if self.authorized() else "auth")
        try:
            prompt = prompt_of(body := json.loads(raw), chat)
            budget = int(body.get("max_completion_tokens") or body.get("max_tokens") or 0)
            stop = body.get("stop") or []
            digest = hashlib.sha256(prompt.encode(errors="surrogatepass")).hexdigest()
            text: Any = f"reply {digest[:12]}" if args.reply is None else args.reply
            for mark in filter(None, [stop] if isinstance(stop, str) else stop):
                text = text.partition(mark)[0]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return self.refuse("bad_request", f"Malformed request: {error!r}")
        if prompt == args.probe:
            with server.lock:
                totals["requests"] -= 1
            return self.answer(body, text, "stop", {"completion_tokens": len(text.split())}, "")
        words, key, limit = prompt.split(), 0, args.context_words
        starts = range(0, min(size := len(words), args.cache_words) - BLOCK + 1, BLOCK)
        blocks = [key := hash((key, *words[i : i + BLOCK])) for i in starts]
        del words, prompt, raw
        if limit and size + budget > limit:
            message = f"This model's maximum context length is {limit} tokens. However, "
            return self.refuse("context", f"{message}you requested {size + budget} tokens.")
        with server.lock:
            fault = server.admit(digest)
            if fault not in ERRORS:
                server.active += 1
                totals["peak_concurrency"] = max(totals["peak_concurrency"], server.active)
            hits = next((i for i, b in enumerate(blocks) if b not in server.cache), len(blocks))
        if fault in ERRORS:
            return self.refuse(fault)
        delay = {"drop": 0, "hang": args.hang_seconds}.get(fault, args.latency)
        gone = bool(select.select([self.connection], [], [], delay)[0])  # readable means closed
        with server.lock:
            server.active -= 1
            if fault:
                server.faults[fault] += 1
            elif gone:
                totals["abandoned"] += 1
            else:
                server.done[digest] += 1
                totals["completed"] += 1
                totals["prompt_words"] += size
                totals["cached_words"] += hits * BLOCK
                for block in reversed(blocks):
                    server.cache[block] = None
                    server.cache.move_to_end(block)
                while len(server.cache) * BLOCK > args.cache_words:
                    server.cache.popitem(last=False)
        if gone or fault in ("drop", "hang"):
            self.close_connection = True
            return None
        finish = "stop"
        if fault in ("length", "content_filter"):
            text, finish = None, fault
        elif 0 < budget < len(text.split()):
            text, finish = " ".join(text.split()[:budget]), "length"
        made = budget if finish == "length" else len((text or "").split())
        usage: Json = {
            "prompt_tokens": size,
            "completion_tokens": made,
            "total_tokens": size + made,
        }
        usage["prompt_tokens_details"] = {"cached_tokens": hits * BLOCK}
        self.answer(body, text, finish, usage, fault)
        return None

    def answer(self, body: Json, text: str | None, finish: str, usage: Json, fault: str) -> None:
        stream, chat = bool(body.get("stream")), "chat" in self.path
        kind = "chat.completion" + ".chunk" * stream if chat else "text_completion"
        head = {"id": "cmpl-0", "object": kind, "created": 0, "model": self.server.args.model}

        def event(piece: str | None, reason: str | None) -> Json:
            message = {"role": "assistant", "content": piece}
            said: Json = {"delta" if stream else "message": message} if chat else {"text": piece}
            choice = {"index": 0, **said, "logprobs": None, "finish_reason": reason}
            return {**head, "choices": [] if fault == "empty" else [choice]}

        if not stream:
            out = json.dumps({**event(text, finish), "usage": usage})
            return self.send(200, out[: len(out) // 2] if fault == "truncated" else out)
        events = [event(text[i : i + 8], None) for i in range(0, len(text), 8)] if text else []
        events.append(event(None if chat or text is None else "", finish))
        if (body.get("stream_options") or {}).get("include_usage"):
            events.append({**head, "choices": [], "usage": usage})
        out = "".join(f"data: {json.dumps(item)}\n\n" for item in events)
        out = out[:-20] if fault == "truncated" else out + "data: [DONE]\n\n"
        self.send(200, out, Content_Type="text/event-stream")
        return None


def main() -> None:
    def fault(spec: str) -> tuple[str, float]:
        kind, _, rate = spec.partition("=")
        return kind, float(rate)

    parser = argparse.ArgumentParser(description="OpenAI-compatible test server with faults.")
    add = parser.add_argument
    add("--port", type=int, default=0, help="0 (the default) picks a free port")
    add("--model", default="test-model", help="name to report; any name is accepted")
    add("--reply", help="fixed reply text")
    add("--latency", type=float, default=0, help="seconds before each reply")
    add("--capacity", type=int, help="concurrent requests above which the answer is 429")
    add("--fault", type=fault, action="append", default=[], metavar="KIND=RATE", help=str(KINDS))
    add("--seed", type=int, default=0, help="seed of the fault draws")
    add("--retry-after", type=float, default=1, help="seconds in Retry-After (default 1)")
    add("--hang-seconds", type=float, default=3600, help="length of a hang (default 3600)")
    add("--quota", type=int, help="requests admitted before insufficient_quota")
    add("--api-key", help="bearer token to require")
    add("--context-words", type=int, help="limit on prompt words + max_tokens")
    add("--cache-words", type=int, default=0, help="size of the prefix cache")
    add("--probe", help="a prompt that meets no fault and enters no count")
    args = parser.parse_args()
    if any(k not in KINDS or r < 0 for k, r in args.fault) or sum(r for _, r in args.fault) > 1.001:
        parser.error(f"--fault takes kinds from {KINDS} and rates that sum to at most 1")
    with Server(args) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
