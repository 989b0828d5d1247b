"""What comes back from a model: the response as received, and the reply that is read from it."""

import json
import re
from dataclasses import asdict, dataclass, field
from typing import Literal, get_args

from hayrick.core.hashing import digest
from hayrick.core.reasoning import ReasoningStyle
from hayrick.core.text import well_formed

Outcome = Literal["ok", "out_of_budget", "filtered", "too_long", "failed"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
SCORED: tuple[Outcome, ...] = ("ok", "out_of_budget", "filtered")  # The model's own doing.

FaultKind = Literal[
    "transient",  # Try again.
    "throttled",  # Try again, with fewer requests at once.
    "unreachable",  # Try again, and in the end give up on this replica.
    "rejected",  # This request will not succeed, though others may.
    "fatal",  # No request to this model will succeed.
    "too_long",
    "filtered",
]


# In the name of one version of a hosted model, such as gpt-4.1-2025-04-14.
DATE = re.compile(r"(?<!\d)20\d\d-?[01]\d-?[0-3]\d(?!\d)")


class Fault(Exception):
    """A request got no completion."""

    def __init__(
        self, kind: FaultKind, reason: str, *, wait: float | None = None, billed: bool = False
    ) -> None:
        self.kind, self.reason = kind, well_formed(reason)
        super().__init__(self.reason)
        self.wait = wait  # The seconds that the server asked for.
        self.billed = billed  # Whether the provider may have charged for it all the same.
        self.generated = 0  # The tokens that the server counted for it.
        self.likely_to_recur = False  # Then it is tried again only once.

    def most_retries(self, allowed: int) -> int:
        return min(allowed, 1) if self.likely_to_recur else allowed

    @property
    def may_pass(self) -> bool:
        """Whether trying again can help."""
        return self.kind in ("transient", "throttled", "unreachable")


@dataclass(frozen=True)
class Completion:
    """What a model generated, in the same form for every engine."""

    text: str
    # Or "length", "window" (the context or the server has no more room), "content_filter", or the
    # server's own word.
    finish_reason: str = "stop"
    reasoning: str | None = None
    served_model: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None  # Hidden reasoning included. None is unknown, unlike 0.
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    hid_reasoning: bool = False  # Then `text` is the answer alone.
    # For each continuation that was asked about, the natural log of each token's probability.
    log_probabilities: list[list[float]] | None = None
    # Whether its API says when the window is full, so that a short count of tokens is no sign.
    reports_overflow: bool = False
    from_function: bool = False  # Then no server could cut the prompt, and no count is expected.


@dataclass(frozen=True)
class Timing:
    """The seconds from sending a request until its first token, and until its end."""

    first_token: float | None  # None if no token came.
    total: float


@dataclass(frozen=True)
class Response:
    """What an engine received, with any API key taken out."""

    status: int
    body: str
    retry_after: float | None = None  # In seconds.
    timing: Timing | None = None  # Of a streamed response.

    @staticmethod
    def of(completion: Completion) -> "Response":
        """For an engine that has no wire format of its own."""
        return Response(200, json.dumps(asdict(completion)))

    @staticmethod
    def too_long(reason: str) -> "Response":
        """The same, for a prompt that does not fit the model's window."""
        return Response(413, reason)


@dataclass(frozen=True)
class Limits:
    """What decides whether a prompt is too long. When it changes, such prompts are tried again."""

    declared_window: int | None = None
    served_window: int | None = None
    tokenizer: str | None = None

    @property
    def window(self) -> int | None:
        return min(filter(None, (self.declared_window, self.served_window)), default=None)


@dataclass(frozen=True, kw_only=True)
class RequestFacts:
    """All that reading a response needs to know of its request."""

    words: int
    estimated_tokens: int
    least_tokens: int
    counted_tokens: int | None = None  # By the model's tokenizer, where that was needed.
    prefill: str = ""
    max_tokens: int
    stop: tuple[str, ...] = ()
    reasoning: ReasoningStyle = field(default_factory=ReasoningStyle)
    cut_size: int | None = None  # To which this server is known to have cut longer prompts.
    own_window: int | None = None  # Of weights that we load, if the prompt turned out to exceed it.
    whole_prompt: bool = True  # Whether the model is meant to read all of it.
    question_size: int = 0  # In characters, if the engine was given the question apart.


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A line of the reply log. Lines of format 1 have no `response` and no `facts`."""

    key: str  # A hash of the model's identity and the request.
    attempt: int = 1
    outcome: Outcome
    text: str = ""  # The answer, as it is scored.
    reasoning: str | None = None
    raw: str | None = None  # The text as it arrived, where that differs from the answer.
    detail: str | None = None  # Why the outcome is not `ok`, or a doubt about it.
    finish_reason: str | None = None
    served_model: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost: float | None = None  # In US dollars, where the price is known.
    timing: Timing | None = None
    limits: Limits = field(default_factory=Limits)
    received: str = ""
    response: Response | None = None
    recovered: Completion | None = None  # Stands for the response that format 1 did not keep.
    facts: RequestFacts | None = None
    reader: int = 1  # The version of the reader that made this line.
    reading: int = 1  # Counts up each time that the same response is read differently.
    format: Literal[1, 2] = 2

    @property
    def id(self) -> str:
        """What the model said, and nothing that varies between two runs that get the same."""
        return digest([self.key, self.outcome, self.text, self.reasoning])

    @property
    def is_open(self) -> bool:
        """Whether it settles nothing, so that the next run asks again: a refusal costs nothing."""
        return self.outcome not in SCORED and (self.finish_reason, self.prompt_tokens) == (
            None,
            None,
        )
