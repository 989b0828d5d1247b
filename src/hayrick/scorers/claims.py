"""Tell whether a reply gives an answer, or only denies it or lists it among guesses.

The reply is reduced to an outline, with one letter for each candidate answer or cue, and the rules
are patterns over that. With the answer 1971, "not 1969 but 1971" is "nRbA".

    A  the answer             r  a less similar rival         w  any other word
    R  a rival of its kind    u  a number in another unit

`_CUES` gives the other letters, and punctuation stands for itself.
"""

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Literal

from hayrick.scorers.spelling import MONTHS, UNITS, Token, tokenize, words_of

Span = tuple[int, int]
Kind = Literal["number", "name", "word"]

_CUES = {
    "n": "not|never|neither|nor|rather than|instead of|other than|no longer|nicht|kein|keine|weder"
    "|statt|pas|ni|non|no es|no fue|no era|y no|não|niet|не|不是|并非|而非|不在|ليس|لم يكن"
    "|not mention|no mention of|anything but",
    ",n": ", no",
    "o": "or|alternatively|oder|ou|o|oppure|или|либо|lub|nebo|eller|veya|أو|या|或|或者|还是|または"
    "|あるいは|もしくは|か|또는|혹은|이나|아니면|หรือ|and/or|vs",
    "&": "and|und|et|y|и|和|と",
    "e": "either|whether|entweder|soit|要么",
    "h": "maybe|perhaps|possibly|possible|probably|could|might|may be|vielleicht|peut-être|quizás"
    "|tal vez|возможно|可能|也许|たぶん",
    "c": "answer is|answer:|antwort ist|antwort:|réponse est|réponse:|respuesta es|respuesta:"
    "|ответ:|答案是|答案:|答えは|정답은",
    "x": "is wrong|was wrong|is incorrect|is false|is not correct|is not right|is not it"
    "|is not the answer|would be wrong|ist falsch|est faux"
    "|es incorrecto|неверно|不对|是错|ではな|ではありません|じゃな|이 아니|가 아니|이 아닙|가 아닙"
    "|değil|नहीं",
    "y": "is not the|was not the",
    "s": "some say|others say|some sources say",
    "z": "no,|wait|sorry|correction|i mean|actually",
    "b": "but|however|sondern|aber|mais|sino|pero|而是|但",
    "i": "if|unless|when|wenn|si|если|如果",
    "t": "after|before|than|unlike",
    "p": "in|on|at|by|to|from|im|en|à|em|в|在",
    # Fillers, which may stand between a cue and what it refers to.
    "f": "the|a|an|it|s|i|is|was|are|were|be|been|have|that|this|also|even|else|so|final|correct"
    "|think|believe|say|really|yes|well|clearly|therefore|thus|true|mr|ms|mrs|dr"
    "|es|ist|war|der|die|das|le|la|el|是|です|でした|입니다",
    # These look like cues, and are none.
    "w": "none other than"
    "|not only|not just|not allowed|not permitted|not sure|or so|or more|or less|or later"
    "|or earlier|or longer|or fewer|or rather|ですか|から",
}
# A candidate that a further word follows starts a new phrase, as in "1971, 1500 people came".
_END = r"(?=f*(?:[.?\n()]|,[^ARr]|$))"
_DENIED = re.compile(r"n[fpc]*A|A[Rrw]?x|A\?z")
# As in "was not founded in". It may be about something else, so another mention can still count.
_NEGATED = re.compile(r"(?:^|[.?\nb])[^i.?\nb]*?nf*[Rrw]{1,2}pf*(A)|(A)y")
_HEDGES = (
    r"A[Rrw]?[,.?(\n-]*o[fphc,]*[Rr]",  # 1971, or maybe 1972
    r"[Rr]w?[,.?(\n-]*o[fphc,]*A",  # 1970 or 1971
    r"[ARr](?:,[ARr])+,?o[fph]*[ARr]",  # 1971, 1972 or 1973
    r"R[^.\nA]*s[fp]*A|s[fp]*A[^.\nR]*R",  # 1972, though some say 1971
    r"[AR]/[AR]|[AR]\?[AR]\?",  # 1971/1972
    r"e[fp]*(?:A[^.\n]*o[fp]*[Rruw]|[Rr][^.\n]*o[fp]*A)",  # either 1971 ... or 1972
    r"h[fpc]*[Rr][^AR]*h[fpc]*A|h[fpc]*A[^AR]*h[fpc]*[Rr]" + _END,  # maybe 1970, maybe 1971
    r"(?:\u2022f*[ARr](?:[(-][^\n]*)?\.?(?:\n|$)){2,}",  # Bullets.
)
_SECOND_GUESS = r"A[^AR]*h[fp]*R" + _END  # 1971, possibly 1972
_NEXT = r"(?:[,\n]&?|&)"
# Two names may be a town and its country, and three after "in" an address.
_LISTS = (
    rf"(?:^|(?<=[:\n(fhc]))[ARr](?:{_NEXT}[ARr]){{3,}}|[ARr](?:,[ARr]){{3,}}",
    rf"[AR](?:,[AR])+,?&[AR]{_END}",
    rf"(?<![fp])A(?:[,\n][AR]){{2,}}{_END}|R(?:[,\n][AR]){{2,}}{_END}",
)
_GUESSES: dict[Kind, Sequence[str]] = {
    "number": (
        *_HEDGES,
        _SECOND_GUESS,
        r"Ao[fp]*u|uo[fp]*A|Aw?o[fp]*wR|RowA",  # 30 days or 2 months; room 5 or room 6
        rf"[ARr](?:{_NEXT}[ARr]){{2,}}|[AR]&[AR]|[AR],&[AR]{_END}",
        rf"(?:A[,\n]R|(?<![wp])R[,\n]A){_END}",
        r"^[fhc]*[AR][p-][AR]\.?$",  # Nothing but a range.
        r"(?:^[fpc]*R[,(][^.\nA]*|R[,(]f*[ur]w?)tA",  # The answer only dates another one.
    ),
    "name": (*_HEDGES, _SECOND_GUESS, *_LISTS),
    "word": (*_HEDGES, *_LISTS, r"Aof*w|wof*A"),
}
_CONCLUSION = re.compile(r"(?:^|[.?\n,b])f*c[\n(:f]*")
_RIVAL_ALONE = re.compile(rf"p?R{_END}")
_CORRECTED = re.compile(rf"A.*z[zfpc,.:-]*R{_END}[^A]*$", re.DOTALL)


def find_mentions(reply: Sequence[Token], answers: Sequence[Sequence[Token]]) -> list[Span]:
    """Where any of the answers occurs as whole words, whatever the punctuation between them."""
    places = [place for place, token in enumerate(reply) if token.kind != "mark"]
    phrases = sorted(filter(None, map(_searched_words, answers)), key=len, reverse=True)
    spans: list[Span] = []
    for index, start in enumerate(places):
        if reply[start].joined or (spans and start < spans[-1][1]):
            continue
        for phrase in phrases:
            own = places[index : index + len(phrase)]
            if len(own) == len(phrase) and all(map(Token.equals, phrase, (reply[p] for p in own))):
                if _is_common_word(phrase, reply[start]):
                    continue
                following = reply[own[-1] + 1 : own[-1] + 2]
                if not any(each.joined or _is_article(phrase, each) for each in following):
                    spans.append((start, own[-1] + 1))
                    break
    return spans


def _searched_words(answer: Sequence[Token]) -> list[Token]:
    words = words_of(answer)
    return words[1:] if len(words) > 1 and words[0].text == "the" else words


def _is_common_word(phrase: Sequence[Token], found: Token) -> bool:
    """Whether a match of an answer such as "US" or "May" is only the English word."""
    is_name = len(phrase) == 1 and phrase[0].capital and not found.capital
    return is_name and found.text in ("us", "it", "may", "who", "will", "can", "in", "or", "me")


def _is_article(phrase: Sequence[Token], following: Token) -> bool:
    """Whether a match of the answer "A" or "I" is only the English word."""
    continues = following.kind == "word" and following.text not in ("is", "because", "or", "and")
    return continues and [token.text for token in phrase] in (["a"], ["i"])


def is_asserted(reply: Sequence[Token], mentions: Sequence[Span]) -> bool:
    """Whether the reply puts one of these mentions forward as its answer."""
    kind = _kind(reply[slice(*mentions[0])])
    outline = "".join(_outline(reply, mentions, kind))
    outline = re.sub(r"n[fp]*R(?=[,.\n])", "w", outline)  # A rival that is ruled out is none.
    if conclusions := list(_CONCLUSION.finditer(outline)):
        concluded = outline[conclusions[-1].end() :]
        if _RIVAL_ALONE.match(concluded) and (kind == "number" or "A" not in concluded):
            return False
        outline = concluded if "A" in concluded else outline
    if _DENIED.search(outline) or _CORRECTED.search(outline):
        return False
    doubted = {found.start(found.lastindex or 0) for found in _NEGATED.finditer(outline)}
    for pattern in _GUESSES[kind]:
        for found in re.finditer(pattern, outline):
            if set(found[0]) & set("Rruw"):  # Two accepted answers are no rivals.
                doubted.update(range(*found.span()))
    return any(letter == "A" and place not in doubted for place, letter in enumerate(outline))


def _kind(mention: Sequence[Token]) -> Kind:
    if any(token.kind == "number" for token in mention):
        return "number"
    return "name" if any(token.capital for token in mention) else "word"


def _outline(reply: Sequence[Token], mentions: Sequence[Span], kind: Kind) -> Iterator[str]:
    start, end = mentions[0]
    mention = words_of(reply[start:end])
    letters = _letters(reply, mentions)
    # What follows a number is its unit, as "cats" is in "3 cats or 4 cats".
    unit = [t for t in reply[end : end + 1] if letters[end] == "w" and mention[-1].kind == "number"]
    own = {token.text for token in (*reply[start:end], *unit)}
    is_code = any(token.capital and token.kind == "word" for token in mention)  # As "B-52" is.

    def part(place: int) -> str:
        """Neighbours with the same result, other than "", form one candidate."""
        token, letter = reply[place], letters[place]
        if letter == "-" and letter in own:
            return "candidate"
        if letter != "w":
            return "" if letter != "A" else "answer" if kind == "word" else "candidate"
        if kind == "number":
            known = token.text in UNITS or token.text in own or token.text in MONTHS
            fits = (
                known
                or token.kind == "number"
                or (is_code and token.capital and len(token.text) < 4)
            )
        else:
            fits = kind == "word" or token.capital
        return "candidate" if fits else ""

    for name, group in itertools.groupby(range(len(reply)), part):
        if not name:
            yield from (letters[place] for place in group)
            continue
        yield ",".join(
            "A"
            if any(letters[place] == "A" for place in run)
            else _rival([reply[place] for place in run], mention, own, kind)
            for run in _apart(list(group), reply, letters)
        )


def _apart(places: list[int], reply: Sequence[Token], letters: Sequence[str]) -> list[list[int]]:
    """Numbers with only a space between them are items of a list."""
    runs = [places[:1]]
    for pair in itertools.pairwise(places):
        if all(reply[p].kind == "number" for p in pair) and any(letters[p] != "A" for p in pair):
            runs.append([])
        runs[-1].append(pair[1])
    return runs


def _rival(run: Sequence[Token], mention: Sequence[Token], own: set[str], kind: Kind) -> str:
    if kind == "name":  # One word after a full name is more often a title than another guess.
        return "r" if len(run) == 1 < len(mention) else "R"
    if kind == "word":
        spare = 2 if mention[0].kind == "character" else 1
        return "R" if len(run) <= len(mention) + spare else "w"
    if not any(token.kind == "number" for token in run):
        return "w"
    if any(token.text in UNITS and token.text not in own for token in run):
        return "u"
    return "R" if _has_year(run) == _has_year(mention) else "r"


def _has_year(tokens: Sequence[Token]) -> bool:
    return any(re.fullmatch(r"1\d{3}|20\d\d", token.text) for token in tokens)


def _letters(reply: Sequence[Token], mentions: Sequence[Span]) -> list[str]:
    """A letter for each token. A cue of several tokens has its letter on the first."""
    letters = [token.text if token.kind == "mark" else "w" for token in reply]
    texts = [token.text for token in reply]
    for start, end in mentions:
        letters[start:end], texts[start:end] = "A" * (end - start), [""] * (end - start)
    cues, place = _cues(), 0
    longest = max(map(len, cues))
    while place < len(reply):
        phrases = (tuple(texts[place : place + size]) for size in range(longest, 0, -1))
        phrase = next((each for each in phrases if each in cues), ())
        if phrase and texts[place : place + 3] != [",", "no", ","]:
            letters[place : place + len(phrase)] = [cues[phrase], *[""] * (len(phrase) - 1)]
            place += len(phrase) - 1
        place += 1
    return letters


@functools.cache
def _cues() -> dict[tuple[str, ...], str]:
    return {
        tuple(token.text for token in tokenize(phrase)): letter
        for letter, phrases in _CUES.items()
        for phrase in phrases.split("|")
    }
