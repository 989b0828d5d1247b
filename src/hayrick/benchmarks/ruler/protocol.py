"""What RULER's tasks share: the budget, the answer prefix, and a seed for each sample."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from hayrick.benchmarks.ruler.scorers import MATCH_ALL
from hayrick.benchmarks.ruler.sizing import Fit, search
from hayrick.benchmarks.ruler.wording import WORDING
from hayrick.core.errors import HayrickError
from hayrick.core.prompts import Decoding, Message, Prompt
from hayrick.core.samples import AnswerKey, Candidate, Inputs, Sample, Spec
from hayrick.core.scorer import Scorer
from hayrick.core.sources import SourceFile
from hayrick.core.task import Task, always, generated_task
from hayrick.core.text import fill

LENGTHS = (4096, 8192, 16384, 32768, 65536, 131072)
NOT_CONTINUED = "the answer prefix ends the user's message, since the model's 'prefill' is off"

_SLACK = 0.003  # The search for a size stops once a sample is within this share of its length.
_GOOD_FILL = 0.97
# At a short length one line can be more than 3% of it. Another draw may happen to fit better.
_DRAWS = 8


@dataclass(frozen=True)
class Problem:
    text: list[str]
    prefix: str  # The answer prefix.
    references: list[str]
    evidence: tuple[str, ...] = ()
    example: tuple[str, str] | None = None  # A question and its answer, as turns of their own.
    document: str | None = None
    depth: float | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Draw:
    """One sample's seed. Each call of `stream` gives a new generator, seeded by its name too."""

    number: int
    seed: str

    def stream(self, name: str) -> random.Random:
        return random.Random(f"{self.seed}/{name}")


def dataset_draw(spec: Spec) -> Draw:
    """The seed that all samples of a dataset share."""
    return Draw(0, f"{spec.task}/{spec.seed}/{spec.length}")


@dataclass(frozen=True)
class Generator:
    """Generates one task's problems at one length, with haystack sizes from `least` to `most`."""

    generate: Callable[[Draw, int], Problem]
    least: Callable[[Draw], int]
    most: int = 1 << 40
    synthetic: bool = True


@dataclass(frozen=True)
class Templates:
    question: str
    prefix: str

    @staticmethod
    def files(kind: str) -> tuple[SourceFile, SourceFile]:
        return WORDING[f"{kind}_template"], WORDING[f"{kind}_answer_prefix"]

    @staticmethod
    def read(inputs: Inputs, kind: str) -> "Templates":
        return Templates(*map(inputs.wording, Templates.files(kind)))

    def fill(self, context: str | Sequence[str], **fields: str) -> tuple[list[str], str]:
        """The text, whose last segment is all that follows the context, and the answer prefix."""
        before, field, after = self.question.partition("{context}")
        text = [*fill(before + field, {"context": context, **fields}), "".join(fill(after, fields))]
        return text, "".join(fill(self.prefix, fields))


def distinct(make: Callable[[random.Random], str], rng: random.Random, count: int) -> list[str]:
    made: dict[str, None] = {}
    while len(made) < count:
        made[make(rng)] = None
    return list(made)


def random_words(alphabet: str, size: int, rng: random.Random, count: int) -> list[str]:
    return distinct(lambda rng: "".join(rng.choices(alphabet, k=size)), rng, count)


def plant(filler: Sequence[str], planted: Sequence[tuple[int, str]]) -> list[str]:
    """Insert each text before the filler at its index. Texts at one index keep their order."""
    mixed = list(filler)
    for place, text in sorted(planted, key=lambda each: each[0])[::-1]:
        mixed.insert(place, text)
    return mixed


def to_prompt(spec: Spec, problem: Problem) -> Prompt:
    """The prefix starts the model's turn, or where that cannot be done, ends the user's."""
    if spec.mode == "chat" and spec.prefill:
        asked = zip(("user", "assistant"), problem.example or (), strict=False)
        turns = [Message(role, (text,)) for role, text in asked]
        return Prompt((*turns, Message("user", tuple(problem.text))), prefill=problem.prefix)
    example = ["".join(problem.example) + "\n"] if problem.example else []
    segments = [*example, *problem.text, problem.prefix]
    return Prompt.completion(segments) if spec.mode == "completion" else Prompt.user(segments)


def _samples(
    inputs: Inputs, chosen: Sequence[Candidate], generator: Generator, new_tokens: int
) -> Iterator[Sample]:
    spec, shared = inputs.spec, dataset_draw(inputs.spec)
    slack = int(spec.limit * _SLACK)

    def fit(draw: Draw, guess: int, unit: float) -> tuple[Fit, Problem]:
        generated: dict[int, Problem] = {}

        def tokens_at(count: int) -> int:
            problem = generator.generate(draw, count)
            tokens = inputs.tokenizer.count_draft(to_prompt(spec, problem)) + new_tokens
            if tokens <= spec.limit:
                generated.clear()
                generated[count] = problem
            return tokens

        least = generator.least(draw)
        limits = {"least": least, "most": max(least, generator.most), "slack": slack}
        found = search(tokens_at, spec.limit, guess=guess, unit=unit, **limits)
        if found.tokens > spec.limit:
            raise HayrickError(
                f"The length {spec.limit} is too small for {spec.task}: sample {draw.number} needs "
                f"{found.tokens} tokens for its question, its evidence and the reply, and other "
                "samples may need more. Choose a greater length."
            )
        return found, generated[found.count]

    # Every sample starts from the same guess, so that none depends on which others are built.
    typical, _ = fit(shared, 0, 100)
    unit = typical.tokens / max(typical.count, 1)
    guess = typical.count + int((spec.limit - slack / 2 - typical.tokens) // unit)
    continued = spec.prefill or spec.mode == "completion"
    for candidate in chosen:
        tries = []
        for attempt in range(_DRAWS if generator.synthetic else 1):
            draw = Draw(candidate.row, f"{shared.seed}/{candidate.row}/{attempt}")
            tries.append(fit(draw, guess, unit))
            if tries[-1][0].tokens >= _GOOD_FILL * spec.limit:
                break
        best, problem = max(tries, key=lambda each: each[0].tokens)
        if best.count >= generator.most and best.tokens < _GOOD_FILL * spec.limit:
            raise HayrickError(
                f"{spec.task} runs out of distinct words at {best.tokens} tokens, short of the "
                f"length {spec.limit}. Choose a smaller length."
            )
        yield Sample(
            source_id=candidate.source_id,
            prompt=to_prompt(spec, problem).with_question(problem.text[-1]),
            key=AnswerKey(list(problem.references), {"prefix_continued": continued}),
            evidence=problem.evidence,
            document=problem.document,
            depth=problem.depth,
            notes=problem.notes if continued else (*problem.notes, NOT_CONTINUED),
        )


def ruler_task(
    name: str,
    summary: str,
    *,
    new_tokens: int,
    generator: Callable[[Inputs], Generator],
    scorer: Scorer = MATCH_ALL,
    **fields: Any,
) -> Task:
    return generated_task(
        name=f"ruler/{name}",
        version=1,
        summary=summary,
        lengths=LENGTHS,
        samples=500,
        decoding=always(Decoding(max_tokens=new_tokens)),
        prefills=True,
        build=lambda inputs, chosen: _samples(inputs, chosen, generator(inputs), new_tokens),
        measure=lambda inputs, sample: inputs.tokenizer.count_prompt(sample.prompt) + new_tokens,
        scorer=scorer,
        **fields,
    )
