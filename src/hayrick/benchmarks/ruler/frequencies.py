"""RULER's two aggregation tasks: the common words of a list, and the frequent words of a text."""

import itertools
import math
import random
import string
from dataclasses import replace

from hayrick.benchmarks.ruler.protocol import (
    Draw,
    Generator,
    Problem,
    Templates,
    dataset_draw,
    random_words,
    ruler_task,
    to_prompt,
)
from hayrick.benchmarks.ruler.words import ADJECTIVES, LARGE_LIST, NOUNS, VERBS, read_words
from hayrick.core.errors import HayrickError
from hayrick.core.samples import Inputs, Spec
from hayrick.core.sources import SourceFile
from hayrick.core.task import Between, always

_COMMON_WORDS = 10  # The question's wording names this number.
_COMMON_REPLY, _FREQUENT_REPLY = 120, 50
_FREQUENCIES = {"common_frequency": 30, "rare_frequency": 3}
_SHORT = 4096  # Below this length RULER repeats words less, in the list and in its example.
_USUAL_WORDS = 8000  # The noun, adjective and verb lists together have a few more.
_FREQUENT_RANKS = 4  # The noise word "...", and the three words that are asked for.


def _frequencies(spec: Spec) -> tuple[int, int]:
    if spec.limit < _SHORT and spec.options == _FREQUENCIES:
        return 6, 1
    return spec.options["common_frequency"], spec.options["rare_frequency"]


def _may_need_large_list(spec: Spec) -> bool:
    # A number and a word are at least two tokens.
    return spec.limit > 2 * _frequencies(spec)[1] * _USUAL_WORDS


def _numbered(words: list[str]) -> str:
    return " ".join(f"{number}. {word}" for number, word in enumerate(words, 1))


def _word_list(words: list[str], common: int, rare: int, rng: random.Random) -> str:
    items = words[:_COMMON_WORDS] * common + words[_COMMON_WORDS:] * rare
    rng.shuffle(items)
    return _numbered(items)


def _common_words(inputs: Inputs) -> Generator:
    spec, templates = inputs.spec, Templates.read(inputs, "cwe")
    common, rare = _frequencies(spec)
    if common <= rare:
        raise HayrickError(f"{spec.task} needs a 'common_frequency' above its 'rare_frequency'.")
    usual = read_words(inputs, NOUNS, ADJECTIVES, VERBS)
    shown, shown_common, shown_rare = (20, 3, 1) if spec.limit < _SHORT else (40, 10, 3)

    def example(draw: Draw) -> tuple[str, str]:
        rng = draw.stream("example")
        words = rng.sample(usual, shown)
        text, prefix = templates.fill(_word_list(words, shown_common, shown_rare, rng))
        return "".join(text), f"{prefix} {_numbered(words[:_COMMON_WORDS])}"

    def drawing_from(vocabulary: list[str]) -> Generator:
        def generate(draw: Draw, size: int) -> Problem:
            words = draw.stream("words").sample(vocabulary, size)
            answer = words[:_COMMON_WORDS]
            text, prefix = templates.fill(_word_list(words, common, rare, draw.stream("order")))
            return Problem(text, prefix, answer, tuple(answer), example(draw))

        return Generator(generate, least=lambda _draw: _COMMON_WORDS + 1, most=len(vocabulary))

    generator = drawing_from(usual)
    if not _may_need_large_list(spec):
        return generator
    fullest = to_prompt(spec, generator.generate(dataset_draw(spec), len(usual)))
    if inputs.tokenizer.count_draft(fullest) + _COMMON_REPLY >= spec.limit:
        return generator
    if spec.download_failed:
        return drawing_from(_compounds(inputs))
    if not inputs.has(LARGE_LIST):
        raise HayrickError(
            f"At the length {spec.limit}, {spec.task} needs more than its usual {len(usual):,} "
            f"words, and the mirror lacks {LARGE_LIST.name}. On a connected machine, run "
            f"'hayrick fetch --task {spec.task} --mirror DIR'."
        )
    return drawing_from(read_words(inputs, LARGE_LIST))


def _compounds(inputs: Inputs) -> list[str]:
    """Adjectives joined to nouns, in place of the large list."""
    adjectives, nouns = (
        [word for word in read_words(inputs, file) if word.isalpha() and len(word) <= 6]
        for file in (ADJECTIVES, NOUNS)
    )
    return sorted({adjective + noun for adjective in adjectives for noun in nouns})


def _common_sources(spec: Spec) -> list[SourceFile]:
    # A mirror may lack the list with no deviation, because the task then stops if it needs it.
    fallback = "the list needs more words than usual, so some are made-up compounds"
    listed = replace(LARGE_LIST, fallback=fallback) if spec.download_failed else LARGE_LIST
    large = [listed] if _may_need_large_list(spec) else []
    return [*Templates.files("cwe"), NOUNS, ADJECTIVES, VERBS, *large]


def _frequent_words(inputs: Inputs) -> Generator:
    from scipy.special import zeta

    spec, templates = inputs.spec, Templates.read(inputs, "fwe")
    alpha, ranks = spec.options["alpha"], (spec.limit - _FREQUENT_REPLY) // 50
    total = float(zeta(alpha))
    if ranks < _FREQUENT_RANKS:
        raise HayrickError(
            f"The length {spec.limit} is too small for {spec.task}: its vocabulary would have "
            f"fewer than {_FREQUENT_RANKS} words. Choose a greater length."
        )

    def generate(draw: Draw, size: int) -> Problem:
        every = (math.floor(size * rank**-alpha / total) for rank in range(1, ranks + 1))
        counts, rng = list(itertools.takewhile(bool, every)), draw.stream("words")
        vocabulary = ["...", *random_words(string.ascii_lowercase, 6, rng, len(counts) - 1)]
        words = [word for word, n in zip(vocabulary, counts, strict=True) for _ in range(n)]
        draw.stream("order").shuffle(words)
        answer = vocabulary[1:_FREQUENT_RANKS]
        return Problem(*templates.fill(" ".join(words)), answer, tuple(answer))

    # With fewer words, the third most frequent one could tie with the next.
    gap = _FREQUENT_RANKS**-alpha - (_FREQUENT_RANKS + 1) ** -alpha
    return Generator(generate, least=lambda _draw: math.ceil(total / gap) + 1)


COMMON_WORDS = ruler_task(
    "cwe",
    "Name the ten most common words of a list",
    new_tokens=_COMMON_REPLY,
    sources=_common_sources,
    generator=_common_words,
    options=_FREQUENCIES,
    allowed=dict.fromkeys(_FREQUENCIES, Between(1, 1000)),
)
FREQUENT_WORDS = ruler_task(
    "fwe",
    "Name the three most frequent words of a coded text",
    new_tokens=_FREQUENT_REPLY,
    sources=always(Templates.files("fwe")),
    generator=_frequent_words,
    options={"alpha": 2.0},
    allowed={"alpha": Between(1.1, 4)},
)
