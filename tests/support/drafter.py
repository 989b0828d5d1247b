"""A scripted model that drafts questions on any English text, and answers them from its prompt."""

import codecs
import re

_CUE = re.compile(r"(?<![\w'.,-])((?:[a-z]{3,} ){3})([a-z]{6,})(?= )")


def passages_in(prompt):
    return re.findall(r"<passage>\n(.*?)\n</passage>", prompt.rpartition("<title>")[2], re.S)


def lines(question, answer, *quotes):
    evidence = "".join(f"Evidence: {quote}\n" for quote in quotes)
    return f"{evidence}Question: {question}\nAnswer: {answer}"


def _draft(prompt):
    """It asks for the word after three others. ROT13 stands in for synonyms."""
    if not all(found := [_CUE.search(passage) for passage in passages_in(prompt)]):
        return "I see nothing to ask about."
    cues = [each[1].strip() for each in found]
    cues = [codecs.encode(cue, "rot13") for cue in cues] if "synonyms" in prompt else cues
    question = f"In [title], which word follows {' and '.join(f'<{cue}>' for cue in cues)}?"
    return lines(question, found[-1][2], *(each[0] for each in found))


def drafter(words=10**9):
    """It answers if every cue is in its prompt, unless that has more than so many words."""

    def reply(call):
        if passages_in(call.prompt):
            return _draft(call.prompt)
        text, _, question = call.prompt.rpartition("Question: ")
        # The document that the question names comes first, since another may have the cue too.
        title, flat = question.removeprefix("In ").partition(", which")[0], " ".join(text.split())
        named = re.search(r"\W+".join(re.findall(r"\w+", title)), flat)
        before, after = (flat[: named.start()], flat[named.end() :]) if named else (flat, "")
        found = [
            re.search(rf"(?:{cue}|{codecs.encode(cue, 'rot13')}) (\w+)", f"{after} {before}")
            for cue in re.findall("<(.*?)>", question)
        ]
        return found[-1][1] if all(found) and len(text.split()) <= words else "NONE"

    return reply
