"""`hayrick.define_task`: a task from one function that generates a problem."""

import inspect
import itertools
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hayrick.benchmarks.haystack import filler
from hayrick.benchmarks.haystack.assemble import (
    ANSWER_TOKENS,
    fill_with_pieces,
    fill_with_text,
    swept_depth,
)
from hayrick.benchmarks.haystack.facts import Fact
from hayrick.benchmarks.haystack.layouts import one_text
from hayrick.benchmarks.haystack.own_documents import from_seeded_place, own_documents, with_breaks
from hayrick.benchmarks.haystack.sharing import Material, generated_samples
from hayrick.benchmarks.own.loading import DEFINED
from hayrick.core.errors import HayrickError, SharingError, suggest
from hayrick.core.lengths import parse_length
from hayrick.core.prompts import Decoding
from hayrick.core.samples import AnswerKey, Candidate, Inputs, Sample
from hayrick.core.scorer import Score, Scorer
from hayrick.core.sources import FILES, OWN
from hayrick.core.task import always, generated_task
from hayrick.core.users_code import users_code
from hayrick.scorers.answers import SCORERS

_NAMED_SCORERS = ("substring", "exact", "f1")


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One sample. Hayrick puts its evidence into filler, up to the length."""

    question: str
    answers: Sequence[str] | str  # Any one of them is right.
    # The first piece goes at the sample's depth, and any others at seeded places.
    evidence: Sequence[str] | str = ()
    instruction: str = "Read this text. A question about it follows."


@dataclass(frozen=True, kw_only=True)
class Draw:
    """All that a problem may depend on. Anything else would keep its score from verifying."""

    number: int  # The problem's index, from 0. Shared haystacks draw more than they ask.
    random: random.Random  # Seeded by the task, the seed and the number.
    length: int
    files: Mapping[str, Path] = field(default_factory=dict)  # Recorded copies of its `files`.


Generate = Callable[[Draw], Problem]


def define_task(
    name: str,
    *,
    lengths: Sequence[int | str] | int | str = ("4k", "8k"),
    samples: int = 20,
    max_tokens: int = ANSWER_TOKENS,
    scorer: str | Callable[[str, list[str]], float] = "substring",
    files: Sequence[str] | str = (),
) -> Callable[[Generate], Generate]:
    """Decorate a function from a `Draw` to a `Problem`, in a workspace's `tasks/` folder.

    `name` is FAMILY/TASK. `scorer` is "substring", "exact", "f1", or a function from the reply and
    the answers to a number from 0 to 1. `files` are data files, relative to the function's own.
    The function stays as it is, so a test can call it.
    """
    if not isinstance(name, str):
        raise TypeError('the task needs a name, as in @hayrick.define_task("shop/prices")')
    if not re.fullmatch(r"\w[\w-]{0,39}/\w[\w.-]{0,59}", name) or name.startswith(OWN):
        raise ValueError(
            f"'{name}' should be a name like shop/prices, and must not start with {OWN}"
        )
    if not (lengths := _listed(lengths)) or min(samples, max_tokens) < 1:
        raise ValueError(
            "a task needs at least one length, and 'samples' and 'max_tokens' must be 1 or more"
        )

    def decorate(generate: Generate) -> Generate:
        written = inspect.unwrap(generate)  # Another decorator may have wrapped it.
        folder = Path(inspect.getfile(written)).parent

        def build(inputs: Inputs, chosen: Sequence[Candidate]) -> Iterator[Sample]:
            if inputs.spec.shares_haystacks:
                offer = _offer(inputs, generate, parse_length(lengths[0]))
                return generated_samples(inputs, chosen, offer, max_tokens)
            return (_sample(inputs, generate, each, max_tokens) for each in chosen)

        task = generated_task(
            name=name,
            version=1,
            summary=(inspect.getdoc(generate) or "Your own task").splitlines()[0],
            lengths=tuple(map(parse_length, lengths)),
            samples=samples,
            options={"prefill": False},
            decoding=always(Decoding(max_tokens)),
            build=build,
            measure=lambda inputs, each: inputs.tokenizer.count_prompt(each.prompt) + max_tokens,
            takes_documents=True,
            can_share=True,
            scorer=_scorer(name, scorer),
            own_files={FILES + each: folder / each for each in _listed(files)},
        )
        written.__globals__.setdefault(DEFINED, []).append(task)
        return generate

    return decorate


def _listed(values: object) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [values]


def _scorer(task: str, chosen: str | Callable[[str, list[str]], float]) -> Scorer:
    if isinstance(chosen, str):
        if chosen not in _NAMED_SCORERS:
            raise ValueError(f"there is no scorer '{chosen}'. {suggest(chosen, _NAMED_SCORERS)}")
        return SCORERS[chosen]

    def score(reply: str, key: AnswerKey) -> Score:
        with users_code(f"the scorer of {task}"):
            value = float(chosen(reply, list(key.references)))
        if not 0 <= value <= 1:
            raise HayrickError(f"The scorer of {task} gave {value}. It should give 0 to 1.")
        return Score(value, reply.strip())

    return Scorer("own_function", 1, score, previews=False)


def _checked_problem(inputs: Inputs, generate: Generate, number: int, seed: str) -> Problem:
    spec, paths = inputs.spec, inputs.paths
    files = {name.removeprefix(FILES): paths[name] for name in paths if name.startswith(FILES)}
    where = f"{spec.task}, {'problem' if spec.shares_haystacks else 'sample'} {number}"
    draws = (
        Draw(number=number, random=random.Random(seed), length=spec.limit, files=files)
        for _ in range(2)
    )
    with users_code(where):
        problem, again = [generate(draw) for draw in draws]
    if not isinstance(problem, Problem):
        raise HayrickError(f"{where}: the function should return a hayrick.Problem.")
    answers, evidence = _listed(problem.answers), _listed(problem.evidence)
    texts = [problem.question, *answers, *evidence]
    if not answers or not all(isinstance(text, str) and text.strip() for text in texts):
        raise HayrickError(
            f"{where}: the question, answers and evidence should be text that is not blank. "
            "Write a number as str(number)."
        )
    if problem != again:
        raise HayrickError(
            f"{where}: the same draw gave two different problems, so no score could be verified. "
            "Take every random number from 'draw.random', and keep no state between calls."
        )
    return replace(problem, answers=answers, evidence=evidence)


def _offer(inputs: Inputs, generate: Generate, own_length: int) -> Callable[[str], Material]:
    """The task's problems for one shared haystack after another, the same at every length."""
    spec, numbers = inputs.spec, itertools.count()
    at_own_length = replace(inputs, spec=replace(spec, length=own_length))

    def refuse_if(condition: bool, reason: str) -> None:
        if condition:
            raise SharingError(
                f"{spec.task} cannot share haystacks, since {reason}. "
                "Set 'questions_per_haystack' to 1 for it."
            )

    def draw(number: int) -> Problem:
        seed = f"{spec.task}/{spec.seed}/{number}"
        problem = _checked_problem(inputs, generate, number, seed)
        same = problem == _checked_problem(at_own_length, generate, number, seed)
        refuse_if(not same, "its problems depend on the length")
        refuse_if(not problem.evidence, "it has a problem with no evidence")
        return problem

    def fact(problem: Problem, instruction: str) -> Fact:
        refuse_if(problem.instruction != instruction, "its problems have different instructions")
        evidence = tuple(f"{text.strip()} " for text in problem.evidence)
        key = AnswerKey(list(problem.answers))
        return Fact(f"\n\n{problem.question}", "Answer:", evidence, key)

    def material(seed: str) -> Material:
        first = draw(next(numbers))
        problems = itertools.chain([first], map(draw, numbers))
        facts = (fact(problem, first.instruction) for problem in problems)
        return Material(f"{first.instruction}\n\n", facts, filler.sentences(random.Random(seed)))

    return material


def _sample(inputs: Inputs, generate: Generate, chosen: Candidate, max_tokens: int) -> Sample:
    spec, depth = inputs.spec, swept_depth(chosen.row)
    seed = f"{spec.task}/{spec.seed}/{chosen.row}"
    problem = _checked_problem(inputs, generate, chosen.row, seed)
    places = random.Random(f"{seed}/places")
    planted = [
        (places.random() if number else depth, f"{text.strip()} ")
        for number, text in enumerate(problem.evidence)
    ]
    layout = one_text(
        spec,
        f"{problem.instruction}\n\n",
        planted or [(0, "")],
        f"\n\n{problem.question}",
        "Answer:",
    )
    # The fill functions reserve ANSWER_TOKENS, so shift the length to reserve `max_tokens`.
    room = replace(inputs, spec=replace(spec, length=spec.limit - max_tokens + ANSWER_TOKENS))
    if documents := own_documents(inputs):
        prompt = fill_with_text(room, layout, with_breaks(from_seeded_place(documents, seed)))
    else:
        prompt = fill_with_pieces(room, layout, filler.sentences(places))
    return Sample(
        source_id=chosen.source_id,
        prompt=prompt,
        key=AnswerKey(list(problem.answers)),
        evidence=tuple(text.strip() for text in problem.evidence),
        depth=depth if planted else None,
    )
