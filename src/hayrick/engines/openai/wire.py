"""The OpenAI-compatible wire format, as real servers speak it. No I/O happens here."""

import email.utils
import json
import math
import re
import time
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from hayrick.core.prompts import Prompt, Request
from hayrick.core.replies import Completion, Fault, Response
from hayrick.engines.openai.settings import OpenAISettings

_SPENT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|_spend_limit_exceeded|usage_limit_exceeded"
    r"|credit balance is too low"
)
_TOO_LONG = re.compile(
    r"context_length_exceeded|exceed_context_size|context (length|size|window|limit)|max_model_len"
    r"|(prompt|input) is too long|input token count|string_above_max_length"
)
_FILTERED = re.compile(r"content_filter|content_policy_violation|invalid_prompt|moderation")
_NO_SUCH_MODEL = re.compile(r"model_not_found|is pinned to|not a valid model|api key not valid")
_PARAMETER = re.compile(
    r"\b(temperature|top_p|seed|stop|max_tokens|max_completion_tokens)(?:\b|_seq)"
)


_ENDINGS = {
    "stop": r"stop|eos|eos_token|end_turn|stop_sequence|tool_calls|function_call",
    "length": r"length|model_length|max_tokens|model_context_window_exceeded",
    "content_filter": r"content_filter.*|safety|recitation|refusal|prohibited_content|sensitive",
}


class RefusedStop(Fault):
    """The server does not take our stop strings, which we can apply ourselves."""


def route(prompt: Prompt) -> str:
    return "/chat/completions" if prompt.mode == "chat" else "/completions"


def request_body(
    request: Request, settings: OpenAISettings, *, send_stop: bool = True
) -> dict[str, Any]:
    prompt, parameters = request.prompt, request.decoding.settings()
    # A stop string would end a reasoning model's thoughts before its answer.
    if not send_stop or "stop" in settings.omit or settings.thinking_tokens:
        parameters.pop("stop", None)
    body = {
        "model": settings.model,
        **_host_defaults(settings),
        **settings.extra_body,
        **parameters,
    }
    if prompt.mode == "completion":
        return {**body, "prompt": prompt.text}
    body[_budget_field(settings)] = body.pop("max_tokens")
    if prompt.prefill:
        body.update(continue_final_message=True, add_generation_prompt=False)
    return {**body, "messages": prompt.chat()}


def _budget_field(settings: OpenAISettings) -> str:
    # OpenAI's reasoning models refuse the old name, and Ollama silently ignores the new one.
    return settings.max_tokens_field or (
        "max_completion_tokens" if settings.is_openai else "max_tokens"
    )


def _host_defaults(settings: OpenAISettings) -> dict[str, Any]:
    if settings.host == "openrouter.ai":  # It may otherwise cut the middle out of a prompt.
        return {"plugins": [{"id": "context-compression", "enabled": False}]}
    return {}


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    text: str | None = None
    finish_reason: str | None = None
    error: Any = None


class _PromptDetails(BaseModel):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _CompletionDetails(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    completion_tokens_details: _CompletionDetails | None = None

    @property
    def hid_reasoning(self) -> bool:
        counted = self.completion_tokens_details and self.completion_tokens_details.reasoning_tokens
        return bool(counted) or (self.generated or 0) > (self.completion_tokens or 0)

    @property
    def generated(self) -> int | None:
        """Gemini counts hidden reasoning in the total alone."""
        if self.prompt_tokens and self.total_tokens:
            return max(self.completion_tokens or 0, self.total_tokens - self.prompt_tokens) or None
        return self.completion_tokens or None


class _Response(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None
    usage: _Usage | None = None
    timings: Any = None  # Only llama.cpp sends these.


def parse_body(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return body


def read_response(status: int, body: Any, prefill: str = "") -> Completion:
    """The completion in a response. Raises a Fault for an error or a malformed reply."""
    if status >= 300:
        raise read_error(status, body)
    if isinstance(body, dict) and (error := body.get("error")):  # A gateway passing one on.
        code = error.get("code") if isinstance(error, dict) else None
        raise read_error(code if isinstance(code, int) and code >= 400 else 502, body)
    try:
        response = _Response.model_validate(body)
    except ValidationError:
        raise Fault(
            "transient", "the server sent a malformed or empty reply", billed=True
        ) from None
    choice, usage = response.choices[0], response.usage or _Usage()
    message = choice.message or _Message(content=choice.text)
    text, reasoning = message.content, message.reasoning or message.reasoning_content
    if isinstance(text, list):
        text = "".join(part.text for part in text if part.type == "text")
    said = "content_filter" if message.refusal else (choice.finish_reason or "").lower()
    finish = next((name for name, forms in _ENDINGS.items() if re.fullmatch(forms, said)), None)
    if finish == "stop":  # An empty answer is the model's own only if it generated something.
        whole = text is not None or bool(reasoning or usage.generated)
    else:
        whole = finish is not None or (not said and bool(text))
    if choice.error or not whole:
        reason = f"the server broke off its reply (finish_reason: {said[:40] or 'none'})"
        raise Fault("transient", reason, billed=True)
    if text and prefill and response.timings:  # llama.cpp repeats the prefill.
        text = text.removeprefix(prefill if text.startswith(prefill) else prefill.strip())
    details = usage.prompt_tokens_details or _PromptDetails()
    return Completion(
        text=text or "",
        finish_reason=finish,
        reasoning=reasoning,
        served_model=response.model,
        prompt_tokens=usage.prompt_tokens or None,
        completion_tokens=usage.generated,
        cached_tokens=details.cached_tokens,
        cache_write_tokens=details.cache_write_tokens,
        hid_reasoning=usage.hid_reasoning,
    )


def read_error(status: int, body: Any) -> Fault:
    body = body[0] if isinstance(body, list) and body else body  # Gemini wraps its error in a list.
    error = body.get("error") or body if isinstance(body, dict) else body
    error = error if isinstance(error, dict) else {"message": error}
    message = " ".join(str(error.get("message") or error.get("detail") or "").split())[:400]
    clues = " ".join(str(error.get(name) or "") for name in ("code", "type", "param")) + message
    clues, said = clues.lower(), f"HTTP {status}: {message.rstrip('.') or 'no message'}"
    if status == 402 or _SPENT.search(clues):
        return Fault("fatal", f"the quota or credit is spent ({said})")
    if status == 429 and "request too large" in clues:
        return Fault("rejected", f"the prompt is above the limit on tokens per minute ({said})")
    if status == 429:
        return Fault("throttled", said)
    # A server also speaks of its context when parallel requests have filled its cache.
    if status in (408, 409) or status >= 500:
        return Fault("transient", said)
    if status == 413 or _TOO_LONG.search(clues):
        return Fault("too_long", said)
    if _FILTERED.search(clues):
        return Fault("filtered", said)
    if status in (401, 403):
        return Fault("fatal", f"the server refuses the key ({said}); check it and 'api_key_env'")
    if status < 400 or status in (404, 405) or _NO_SUCH_MODEL.search(clues):
        return Fault("fatal", f"{said}; check 'base_url', 'model' and the key")
    if refused := _PARAMETER.search(f"{error.get('param') or ''} {message}"):
        return _refused_parameter(refused[1], said)
    return Fault("fatal" if status == 422 else "rejected", said)


def refuses_stop(response: Response) -> bool:
    failed = response.status >= 400
    return failed and isinstance(
        read_error(response.status, parse_body(response.body)), RefusedStop
    )


def _refused_parameter(name: str, said: str) -> Fault:
    if name == "stop":
        return RefusedStop("fatal", f"{said}; add 'omit: [stop]' to the model")
    if name.startswith("max_"):
        return Fault("rejected", f"{said}; see the settings 'max_tokens_field' and 'max_tokens'")
    return Fault("fatal", f"{said}; if the model takes no {name}, add 'omit: [{name}]' to it")


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers[name]) * scale
        except (KeyError, ValueError):
            continue
        if math.isfinite(seconds):
            return max(seconds, 0.0)
    date = email.utils.parsedate_tz(headers.get("retry-after", ""))
    return max(email.utils.mktime_tz(date) - time.time(), 0.0) if date else None


def read_window(listing: Any, model: str) -> int | None:
    """The window in an answer to /models: vLLM's, llama.cpp's or OpenRouter's field."""
    entries = listing.get("data") if isinstance(listing, dict) else None
    entries = [e for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []
    named = [entry for entry in entries if entry.get("id") == model]
    for entry in named or (entries if len(entries) == 1 else []):
        meta = entry["meta"] if isinstance(entry.get("meta"), dict) else {}
        for window in (entry.get("max_model_len"), meta.get("n_ctx"), entry.get("context_length")):
            if isinstance(window, int) and window > 0:
                return window
    return None
