"""Tasks made from the user's own questions: one with the documents, and a control without."""

import functools
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hayrick.benchmarks.haystack.answers import JUDGE, SCORERS
from hayrick.benchmarks.haystack.assemble import ANSWER_TOKENS, prompt_size
from hayrick.benchmarks.haystack.evidence import answer_pattern, searchable_answers
from hayrick.benchmarks.haystack.question_file import QuestionFile, open_questions
from hayrick.benchmarks.haystack.question_prompts import (
    among_documents,
    excerpt_for,
    without_context,
)
from hayrick.core.errors import HayrickError
from hayrick.core.prompts import Decoding
from hayrick.core.task import CHANCE, AnswerKey, Candidate, Inputs, Questions, Sample, Spec, Task
from hayrick.core.text import count_words
from hayrick.reading import Question
from hayrick.reading.questions import LETTERS

CONTROL = "/no_context"
IN_THE_QUESTION = "the question itself holds the answer"
NOT_IN_THE_DOCUMENT = "no answer is in the evidence word for word"
LONG_ANSWER = "every accepted answer is longer than the reply may be"


@functools.cache
def declared_task(name: str, declared: Questions) -> Task:
    """A question task or, if the name ends in `CONTROL`, its control without documents."""
    task = Task(
        name=name,
        version=2,
        summary="Your own questions, with the evidence at swept depths among other documents",
        unit="tokens",
        lengths=(4096, 8192),
        samples=None,
        options={"prefill": False},
        decoding=_decoding,
        filter_rule="a question is dropped if it is a repeat, or if its evidence cannot be fitted",
        candidates=functools.partial(_placements, declared),
        choose=_choose_in_rounds,
        build=functools.partial(_build, declared),
        measure=lambda inputs, sample: prompt_size(inputs, sample.prompt),
        fits_model=True,
        scorer=SCORERS[declared.scorer],
        judge=JUDGE if declared.scorer == "judge" else None,
    )
    control = replace(
        task,
        summary="The same questions with no document, to show what the model knew anyway",
        unit="none",
        lengths=(None,),
        filter_rule="a question is dropped if it is a repeat",
        candidates=functools.partial(_control_questions, declared),
        build=functools.partial(_build_control, declared),
        measure=None,
    )
    return control if name.endswith(CONTROL) else task


def _depths(declared: Questions) -> dict[str, float]:
    """The depths, keyed by the percentage that ends a sample's id."""
    return {f"{100 * depth:g}": depth for depth in sorted(declared.depths)}


def _decoding(spec: Spec) -> Decoding:
    # A base model would write on after its answer, and might hit on the right one.
    return Decoding(max_tokens=ANSWER_TOKENS, stop=("\n",) if spec.mode == "completion" else ())


def _placements(declared: Questions, inputs: Inputs) -> Iterator[Candidate]:
    """A candidate for each question at each depth, or one for a question that is dropped."""
    with open_questions(inputs, declared) as file:
        for question in file.questions:
            candidate = _candidate(declared, file, question)
            with file.errors_at(question):
                excerpt = excerpt_for(inputs, question, file.text_of(question))
            if reason := candidate.dropped or excerpt.dropped:
                words = count_words(file.text_of(question))
                yield replace(candidate, words=words, dropped=reason)
            else:
                for percent in _depths(declared):
                    yield replace(candidate, source_id=f"{question.id}@{percent}")


def _control_questions(declared: Questions, inputs: Inputs) -> list[Candidate]:
    with open_questions(inputs, declared) as file:
        return [_candidate(declared, file, question) for question in file.questions]


def _candidate(declared: Questions, file: QuestionFile, question: Question) -> Candidate:
    with file.errors_at(question):
        if declared.scorer == "choice" and not question.choices:
            raise HayrickError("it has no choices. Fill them in, or use another scorer.")
        if declared.scorer != "choice" and question.choices:
            raise HayrickError("it has choices. Use 'scorer: choice', or remove them.")
    repeated = file.repeats.get(question.row)
    reason = None if repeated is None else f"it repeats row {repeated}"
    return Candidate(str(question.id), question.row, dropped=reason)


def _choose_in_rounds(spec: Spec, kept: Sequence[Candidate]) -> list[Candidate]:
    """Every question once before any twice, with the depths in rotation.

    So the first n samples are spread evenly, and are the same whatever the number asked for.
    """
    by_row = [list(group) for _, group in itertools.groupby(kept, lambda each: each.row)]
    by_row.sort(key=lambda group: random.Random(f"{spec.seed}/{group[0].source_id}").random())
    rounds = (
        group[(turn + place) % len(group)]
        for turn in range(len(by_row[0]))
        for place, group in enumerate(by_row)
    )
    return list(itertools.islice(rounds, spec.samples))


def _build(declared: Questions, inputs: Inputs, chosen: Sequence[Candidate]) -> Iterator[Sample]:
    with open_questions(inputs, declared) as file:
        by_row = {question.row: question for question in file.questions}
        dropped_note, alone = tuple(_dropped_note(inputs, file)), _has_one_document(file)
        for candidate in chosen:
            question = by_row[candidate.row]
            depth = _depths(declared)[candidate.source_id.rpartition("@")[2]]
            with file.errors_at(question):
                excerpt = excerpt_for(inputs, question, file.text_of(question))
                prompt, notes = among_documents(inputs, file.documents, question, excerpt, depth)
            yield Sample(
                source_id=candidate.source_id,
                prompt=prompt,
                key=_key(declared, question),
                evidence=(excerpt.text,),
                document=question.id if alone else question.document,
                depth=depth,
                notes=(*notes, *_quality_notes(inputs, question, excerpt.text), *dropped_note),
            )


def _dropped_note(inputs: Inputs, file: QuestionFile) -> Iterator[str]:
    """A note on dropped questions, since scores at two lengths may then cover different ones."""
    distinct = [each for each in file.questions if each.row not in file.repeats]
    excerpts = (excerpt_for(inputs, each, file.text_of(each)) for each in distinct)
    if count := sum(bool(excerpt.dropped) for excerpt in excerpts):
        yield (
            f"{count} of the {len(distinct)} questions do not fit this length and are not asked "
            "('hayrick audit' says why)"
        )


def _build_control(
    declared: Questions, inputs: Inputs, chosen: Sequence[Candidate]
) -> Iterator[Sample]:
    with open_questions(inputs, declared) as file:
        by_row = {question.row: question for question in file.questions}
        alone = _has_one_document(file)
    for candidate in chosen:
        question = by_row[candidate.row]
        yield Sample(
            source_id=candidate.source_id,
            prompt=without_context(inputs.spec, question),
            key=_key(declared, question),
            document=question.id if alone else question.document,
            notes=tuple(_quality_notes(inputs, question)),
        )


def _has_one_document(file: QuestionFile) -> bool:
    """With a single document, samples are clustered by question and not by document."""
    return len({question.document for question in file.questions}) == 1


def _key(declared: Questions, question: Question) -> AnswerKey:
    if declared.scorer == "choice":
        choices = dict(zip(LETTERS, question.choices, strict=False))
        right = [letter for letter, text in choices.items() if text in question.answers]
        return AnswerKey(right, {"choices": choices, CHANCE: len(right) / len(choices)})
    extra = {"question": question.question} if declared.scorer == "judge" else {}
    return AnswerKey(list(question.answers), extra)


def _quality_notes(inputs: Inputs, question: Question, shown: str | None = None) -> Iterator[str]:
    """Notes on flaws in a question that could move its score whatever the model does."""
    if question.choices:
        return
    if answer_pattern(question).search(question.question):
        yield IN_THE_QUESTION
    if shown and searchable_answers(question) and not answer_pattern(question).search(shown):
        yield NOT_IN_THE_DOCUMENT
    if min(map(inputs.tokenizer.count, question.answers)) > ANSWER_TOKENS:
        yield LONG_ANSWER
