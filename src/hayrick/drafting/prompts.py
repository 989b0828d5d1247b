"""What the model is asked, and how its drafts are read."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hayrick.benchmarks.haystack.boundaries import CUT_MARK
from hayrick.core.prompts import Decoding, Message, Prompt
from hayrick.drafting.passages import Assignment, Kind
from hayrick.reading.encoding import clean

DRAFTING = Decoding(max_tokens=512)
# More than a task allows, since a reply that is cut off decides nothing.
CHECKING = Decoding(max_tokens=256)

_INSTRUCTIONS = """\
I will give you a document's title and {given} from it. Write one question for a reading test, in \
the document's language. {kind}
- Evidence: one sentence of {each} passage, copied word for word.
- Answer: a name, a number or a date from the evidence, or else a few of its words.
- Question: it asks for just that, and names the document as [title], which I will fill in. It \
does not contain the answer, and general knowledge is not enough to answer it.
Reply with these labelled lines alone, and keep the labels in English.

"""
_KINDS: dict[Kind, str] = {
    "single fact": "It asks for a single fact that the passage states.",
    "two passages": "It needs one fact from each passage. It describes a person or thing by what "
    "one passage says, without naming it, and asks what the other passage says about it.",
    "reworded": "It asks for a single fact that the passage states, but uses synonyms in place of "
    "the passage's own words.",
}


@dataclass(frozen=True)
class _Example:
    """A small model follows examples, where it would only repeat instructions."""

    title: str
    passages: tuple[str, str]  # Each has a {} for its sentence of the evidence.
    evidence: tuple[str, str]
    drafts: dict[Kind, tuple[str, str]]  # A question and its answer.


_MINUTES = _Example(
    "Minutes of the Tarn Rowing Club, 6 May 2019",
    ("The roof leaks again. {}", "{} Fees stay as they are."),
    ("Ines Okoro bought 14 oars for the juniors.", "Ines Okoro will move to Kells in June."),
    {
        "single fact": ("how many oars did Ines Okoro buy?", "14"),
        "two passages": ("where will the member who bought oars move?", "Kells"),
        "reworded": ("who purchased equipment for the young athletes?", "Ines Okoro"),
    },
)
_LETTER = _Example(
    "Letter to Our Shareholders, 2021",
    ("{} More will follow.", "Prices rose. {}"),
    ("This year we opened a second mill, in Dunmore.", "Our 85 workers in Dunmore make paper."),
    {
        "single fact": ("where did the company open its second mill?", "Dunmore"),
        "two passages": ("how many people work at the second mill?", "85"),
        "reworded": ("in which town did the firm start another factory?", "Dunmore"),
    },
)
_READING = (
    "I will give you parts of a document, and a question. Use only that text. If it does not "
    "answer the question, reply NONE. Otherwise reply with the answer alone.\n\n"
)
_READINGS = (  # Examples: a title, a passage and the reply. The second only looks like the first.
    (_MINUTES.title, _MINUTES.evidence[0], "14"),
    ("Minutes of the Tarn Rowing Club, 2 March 2016", "Ines Okoro bought 9 oars.", "NONE"),
)

_TITLE = re.compile(r'["\u201c]?\[title]["\u201d]?', re.IGNORECASE)
# A label that starts a line, perhaps in Markdown, or that is a key of a JSON object.
_LABEL = re.compile(
    r"""(?:^[^\w\n]*(?:\d[^\w\n]+)?|[{,]\s*["'])"""
    r"""(question|answer|evidence)(?:[ _]?\d)?["'* ]*[:\uff1a](?:\*\*)?""",
    re.IGNORECASE | re.MULTILINE,
)
# Marks around a whole value. A mark inside it must open a quotation, unlike in: "A" and "B".
_QUOTED = re.compile('["\'\u201c\u300c]([^"\u201c\u201d]*(?: ["\u201c].*)?)["\'\u201d\u300d]')


@dataclass(frozen=True)
class Written:
    """A draft as the model wrote it."""

    question: str
    answer: str
    quotes: list[str]


def drafting_prompt(assignment: Assignment) -> Prompt:
    """The answer comes first, or a small model asks for "the main point" and copies a sentence."""
    kind, passages = assignment.kind, [passage.text for passage in assignment.passages]
    given, each = ("two passages", "each") if passages[1:] else ("a passage", "the")
    turns = []
    for example in (_MINUTES, _LETTER):
        quotes, (question, answer) = example.evidence[: len(passages)], example.drafts[kind]
        turns += [
            _material(example.title, map(str.format, example.passages, quotes)),
            "".join(f"Evidence: {quote}\n" for quote in quotes)
            + f"Answer: {answer}\nQuestion: In [title], {question}",
        ]
    instructions = _INSTRUCTIONS.format(given=given, each=each, kind=_KINDS[kind])
    return _conversation(instructions, *turns, _material(assignment.title, passages))


def with_title(question: str, title: str) -> str:
    """A model that copied the title itself would spend many tokens on it, and make mistakes."""
    return _TITLE.sub(lambda _: f'"{title}"', question)


def _material(title: str, passages: Iterable[str]) -> str:
    parts = (f"<passage>\n{passage}\n</passage>" for passage in passages)
    return "\n".join([f"<title>\n{title}\n</title>", *parts])


def reading_prompt(parts: Iterable[str], question: str) -> Prompt:
    asked = f'In "{_MINUTES.title}", {_MINUTES.drafts["single fact"][0]}'
    turns = (it for *shown, reply in _READINGS for it in (_reading(shown, asked), reply))
    return _conversation(_READING, *turns, _reading(parts, question))


def _reading(parts: Iterable[str], question: str) -> str:
    return f"<text>\n{CUT_MARK.join(parts)}\n</text>\nQuestion: {question}"


def _conversation(instructions: str, first: str, *later: str) -> Prompt:
    """The user and the assistant take turns."""
    turns = enumerate([instructions + first, *later])
    return Prompt(tuple(Message("assistant" if n % 2 else "user", (text,)) for n, text in turns))


def read_draft(reply: str) -> Written | None:
    """The first question in a reply, as labelled lines or as JSON that need not be valid."""
    fields: dict[str, list[str]] = {"question": [], "answer": [], "evidence": []}
    _, *parts = _LABEL.split(reply)
    for label, value in zip(map(str.lower, parts[::2]), parts[1::2], strict=True):
        # Chatter may follow any value, and only a quotation may run over several lines.
        own = value.strip().partition("\n\n" if label == "evidence" else "\n")[0]
        fields[label] += filter(None, map(clean, _values(value.strip(), own)))
    if not all(fields.values()):
        return None
    question, answer = (" ".join(fields[name][0].split()) for name in ("question", "answer"))
    return Written(question, answer.rstrip(".\u3002") or answer, fields["evidence"])


def _values(whole: str, own: str) -> Iterator[str]:
    if whole.startswith(('"', "[")):
        with contextlib.suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder(strict=False).raw_decode(whole)
            if re.match(r'[ ,]*(?:[}\n]|$|"\w+":)', whole[end:]):
                yield from map(str, value) if isinstance(value, list) else [value]
                return
    bare = own.rstrip("`,} \n").strip("* ")
    yield found[1] if (found := _QUOTED.fullmatch(bare)) else bare
