"""What each generated task plants and asks. Changing a word changes prompts: raise the version."""

import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

from hayrick.benchmarks.haystack import filler
from hayrick.benchmarks.haystack.assemble import Layout
from hayrick.benchmarks.haystack.layouts import Planted, exchanges, one_text
from hayrick.core.task import Spec

_DISTRACTORS = 15  # Distractor entries, for when the filler is documents and not a ledger.
_CHAINS = 8
_WINNING_DRAWS, _LOSING_DRAWS = 5, (3, 3, 3, 3, 2, 2, 2, 2)
_NUMBER_ALONE = "Reply with that one number alone."


@dataclass(frozen=True)
class Setting:
    spec: Spec
    rng: random.Random
    depth: float
    in_documents: bool  # Whether the user's documents take the place of the generated filler.

    @property
    def reading(self) -> str:
        return "Read these documents." if self.in_documents else "Read these village notes."


@dataclass(frozen=True)
class Problem:
    layout: Layout
    filler: Iterator[str]
    evidence: tuple[str, ...]
    answer: str


def needle(setting: Setting) -> Problem:
    name, code = next(_spoken_names(setting.rng)), filler.code(setting.rng)
    statement = f"The code that opens the {name} chest is"
    fact = f"{statement} {code}. "
    layout = one_text(
        setting.spec,
        opening=f"{setting.reading} One sentence in them gives a code.\n\n",
        planted=[(setting.depth, fact)],
        question=f"\n\nWhat is the code that opens the {name} chest?",
        answer_prefix=statement,
    )
    return Problem(layout, filler.sentences(setting.rng), (fact,), code)


def key_value(setting: Setting) -> Problem:
    rng, names = setting.rng, filler.names(setting.rng)
    name, code = next(names), filler.code(rng)
    other_codes = (other for other in iter(lambda: filler.code(rng), "") if other != code)
    if setting.in_documents:
        opening = f"{setting.reading} A ledger of chests and their codes is scattered in them.\n\n"
        entry, decoys = "Ledger entry for the chest {}: {}. ", _DISTRACTORS
    else:
        opening = "Each line of this ledger gives a chest and its code.\n\n"
        entry, decoys = "{}: {}\n", 0
    fact = entry.format(name, code)
    others = (entry.format(other, next(other_codes)) for other in names)
    layout = one_text(
        setting.spec,
        opening=opening,
        planted=_scattered(setting, fact, list(itertools.islice(others, decoys))),
        question=f"\nWhat is the code of the chest {name} in the ledger?",
        answer_prefix=f"The code of the chest {name} is",
    )
    return Problem(layout, others, (fact,), code)


def multi_hop(setting: Setting) -> Problem:
    """Two links lead from the chest that is asked for to a code, which lies at the depth."""
    names, codes = _spoken_names(setting.rng), filler.codes(setting.rng, _CHAINS)
    chests = [tuple(itertools.islice(names, 3)) for _ in codes]
    wanted, *decoys = (
        (
            f"The {third} chest has the code {code}. ",
            f"The {second} chest has the same code as the {third} chest. ",
            f"The {first} chest has the same code as the {second} chest. ",
        )
        for (first, second, third), code in zip(chests, codes, strict=True)
    )
    layout = one_text(
        setting.spec,
        opening=f"{setting.reading} Some sentences in them tell of chests and their codes.\n\n",
        planted=_scattered(setting, wanted[0], [*wanted[1:], *itertools.chain(*decoys)]),
        question=f"\n\nWhat is the six-digit code of the {chests[0][0]} chest? {_NUMBER_ALONE}",
        answer_prefix=f"The six-digit code of the {chests[0][0]} chest is",
    )
    return Problem(layout, filler.sentences(setting.rng), wanted, codes[0])


def aggregation(setting: Setting) -> Problem:
    """No one passage has the answer. One of the winner's draws lies at the depth."""
    counts = (_WINNING_DRAWS, *_LOSING_DRAWS)
    tickets = filler.codes(setting.rng, len(counts))
    draws = [
        f"Raffle ticket {ticket} was drawn. "
        for ticket, count in zip(tickets, counts, strict=True)
        for _ in range(count)
    ]
    layout = one_text(
        setting.spec,
        opening=f"{setting.reading} Some sentences in them each record one draw of a raffle.\n\n",
        planted=_scattered(setting, draws[0], draws[1:]),
        question=f"\n\nWhich raffle ticket was drawn most often? {_NUMBER_ALONE}",
        answer_prefix="The raffle ticket that was drawn most often is number",
    )
    return Problem(layout, filler.sentences(setting.rng), (draws[0],), tickets[0])


def conversation(setting: Setting) -> Problem:
    """The reply to recall does not repeat the label, so it must be tied to the turn before it."""
    count = max(math.isqrt(setting.spec.limit) // 4, 5)  # Turns grow in number and in size.
    labels = list(itertools.islice(_spoken_names(setting.rng), count))
    receipts = filler.codes(setting.rng, count)
    said = [
        (f'Please file this under "{label}".\n\n', f"Filed. Your receipt number is {receipt}.")
        for label, receipt in zip(labels, receipts, strict=True)
    ]
    # A reply comes at the end of its share of the filler.
    wanted = max(round(setting.depth * count) - 1, 0)
    layout = exchanges(
        setting.spec,
        said,
        question=f'Which receipt number did you give me for "{labels[wanted]}"? {_NUMBER_ALONE}',
        answer_prefix=f'The receipt number for "{labels[wanted]}" was',
    )
    return Problem(layout, filler.sentences(setting.rng), said[wanted], receipts[wanted])


def _spoken_names(rng: random.Random) -> Iterator[str]:
    return (name.replace("-", " ") for name in filler.names(rng))


def _scattered(setting: Setting, fact: str, others: list[str]) -> list[Planted]:
    return [(setting.depth, fact), *((setting.rng.random(), other) for other in others)]
