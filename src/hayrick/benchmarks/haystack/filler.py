"""The words that haystacks are made of. Changing one changes the prompts: raise the versions."""

import itertools
import random
from collections.abc import Iterator

_PEOPLE = (
    "The miller", "A neighbour", "The shepherd", "An old farmer", "The baker", "A young carter",
    "The blacksmith", "A traveller", "The gardener", "The innkeeper", "A weaver", "The ferryman",
)  # fmt: skip
_ACTIONS = (
    "mended a fence", "carried water", "stacked firewood", "watched the clouds", "swept the yard",
    "fed the geese", "sharpened a scythe", "sorted apples", "folded the sacks", "hummed a tune",
    "painted a gate", "gathered straw", "oiled a wheel", "planted beans",
)  # fmt: skip
_PLACES = (
    "near the barn", "beside the river", "behind the mill", "under the elms", "along the lane",
    "by the well", "on the hillside", "at the crossroads", "in the orchard", "past the meadow",
)  # fmt: skip
_TIMES = (
    "at dawn", "before the rain", "after supper", "all morning", "until dusk", "on market day",
    "in the spring", "while the wind rose",
)  # fmt: skip

_COLOURS = (
    "amber", "black", "blue", "bronze", "brown", "copper", "coral", "crimson", "golden", "green",
    "grey", "ivory", "olive", "orange", "pink", "purple", "red", "silver", "white", "yellow",
)  # fmt: skip
_ANIMALS = (
    "badger", "bear", "beaver", "crane", "crow", "deer", "duck", "eagle", "falcon", "fox", "frog",
    "goat", "hare", "heron", "horse", "lion", "mouse", "otter", "owl", "pony", "rabbit", "raven",
    "seal", "sparrow", "swan", "tiger", "trout", "turtle", "whale", "wolf",
)  # fmt: skip


def sentences(rng: random.Random) -> Iterator[str]:
    """Endless village chatter, with no digit and nothing that answers a question."""
    while True:
        yield " ".join(map(rng.choice, (_PEOPLE, _ACTIONS, _PLACES, _TIMES))) + ". "


def names(rng: random.Random) -> Iterator[str]:
    """Endless distinct names such as `amber-otter`, which gain a number when they run out."""
    pairs = [f"{colour}-{animal}" for colour in _COLOURS for animal in _ANIMALS]
    for lap in itertools.count(1):
        rng.shuffle(pairs)
        yield from (pair if lap == 1 else f"{pair}-{lap}" for pair in pairs)


def code(rng: random.Random) -> str:
    return str(rng.randint(100_000, 999_999))


def codes(rng: random.Random, count: int) -> list[str]:
    """`count` distinct six-digit codes."""
    return [str(number) for number in rng.sample(range(100_000, 1_000_000), count)]
