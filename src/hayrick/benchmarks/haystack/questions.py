"""Tasks made from the user's own questions: with the whole context, retrieval or no context."""

import functools
import itertools
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hayrick.benchmarks.haystack.answers import JUDGE, SCORERS
from hayrick.benchmarks.haystack.assemble import ANSWER_TOKENS, prompt_size
from hayrick.benchmarks.haystack.authorship import written_by
from hayrick.benchmarks.haystack.evidence import answer_pattern, searchable_answers
from hayrick.benchmarks.haystack.question_file import QuestionFile, open_questions
from hayrick.benchmarks.haystack.question_haystacks import (
    COMMON,
    Passage,
    shared_samples,
    without_common,
)
from hayrick.benchmarks.haystack.question_prompts import (
    Excerpt,
    among_documents,
    as_fact,
    excerpt_for,
    without_context,
)
from hayrick.benchmarks.haystack.question_retrieval import whole_context_inputs, with_retrieval
from hayrick.benchmarks.haystack.retriever import Retriever
from hayrick.core import baselines
from hayrick.core.errors import HayrickError, SharingError
from hayrick.core.lengths import MAX_LENGTH
from hayrick.core.prompts import Decoding
from hayrick.core.samples import CHANCE, AnswerKey, Candidate, Inputs, Questions, Sample, Spec
from hayrick.core.task import Between, Task
from hayrick.core.text import count_words
from hayrick.reading import Question
from hayrick.reading.questions import LETTERS

IN_THE_QUESTION = "the question itself holds the answer"
NOT_IN_THE_DOCUMENT = "no answer is in the evidence word for word"
LONG_ANSWER = "every accepted answer is longer than the reply may be"


@functools.cache
def declared_task(name: str, declared: Questions) -> Task:
    """A question task or, if the name is that of one of its baselines, that baseline."""
    task = Task(
        name=name,
        version=2,  # The baselines share it, so raise it also if the retriever changes.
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
        can_share=True,
        scorer=SCORERS[declared.scorer],
        judge=JUDGE if declared.scorer == "judge" else None,
    )
    if baselines.is_retrieval(name):
        return _retrieval_task(task)
    return _control_task(task, declared) if baselines.is_control(name) else task


def _retrieval_task(task: Task) -> Task:
    budget = baselines.RETRIEVAL_TOKENS
    return replace(
        task,
        summary="The same questions with only the passages of each haystack that BM25 ranks best",
        options={**task.options, budget: baselines.DEFAULT_RETRIEVAL_TOKENS},
        allowed={budget: Between(baselines.MIN_RETRIEVAL_TOKENS, MAX_LENGTH)},
    )


def _control_task(task: Task, declared: Questions) -> Task:
    return replace(
        task,
        summary="The same questions with no document, to show what the model knew anyway",
        unit="none",
        lengths=(None,),
        filter_rule="a question is dropped if it is a repeat",
        candidates=functools.partial(_control_questions, declared),
        build=functools.partial(_build_control, declared),
        measure=None,
        can_share=False,
    )


def _depths(declared: Questions) -> dict[str, float]:
    """The depths, keyed by the percentage that ends a sample's id."""
    return {f"{100 * depth:g}": depth for depth in sorted(declared.depths)}


def _decoding(spec: Spec) -> Decoding:
    # A base model would write on after its answer, and might hit on the right one.
    return Decoding(max_tokens=ANSWER_TOKENS, stop=("\n",) if spec.mode == "completion" else ())


def _placements(declared: Questions, inputs: Inputs) -> Iterator[Candidate]:
    """A candidate for each question at each depth, or one for a question that is dropped."""
    with open_questions(inputs, declared) as file:
        if inputs.spec.shares_haystacks:
            yield from _shared_placements(declared, whole_context_inputs(inputs), file)
            return
        for question in file.questions:
            candidate, _ = _with_excerpt(declared, inputs, file, question)
            if candidate.dropped:
                yield candidate
            else:
                for percent in _depths(declared):
                    yield replace(candidate, source_id=f"{question.id}@{percent}")


def _with_excerpt(
    declared: Questions, inputs: Inputs, file: QuestionFile, question: Question
) -> tuple[Candidate, Excerpt]:
    candidate = _candidate(declared, file, question)
    with file.errors_at(question):
        excerpt = excerpt_for(inputs, question, file.text_of(question))
    if reason := candidate.dropped or excerpt.dropped:
        candidate = replace(candidate, words=count_words(file.text_of(question)), dropped=reason)
    return candidate, excerpt


def _passages(
    declared: Questions, inputs: Inputs, file: QuestionFile
) -> tuple[list[Passage], list[Candidate]]:
    """The questions that can share a haystack, and the rows that are dropped."""
    rows = [(each, *_with_excerpt(declared, inputs, file, each)) for each in file.questions]
    usable = [
        Passage(question, excerpt, as_fact(question, excerpt, _key(declared, question)))
        for question, candidate, excerpt in rows
        if not candidate.dropped
    ]
    passages = without_common(usable, inputs.spec.seed)
    kept = {passage.question.row for passage in passages}
    dropped = [replace(it, dropped=it.dropped or COMMON) for _, it, _ in rows if it.row not in kept]
    if not passages:
        raise SharingError(
            f"No question of {inputs.spec.task} can share a haystack. In row {dropped[0].row}, "
            f"{dropped[0].dropped}. Set 'questions_per_haystack' to 1, or change the questions."
        )
    return passages, dropped


def _shared_placements(declared: Questions, inputs: Inputs, file: QuestionFile) -> list[Candidate]:
    """Which questions a haystack asks is known only once it is cut, so the samples are built."""
    passages, dropped = _passages(declared, inputs, file)
    built = itertools.islice(shared_samples(inputs, file.documents, passages), inputs.spec.samples)
    return [*dropped, *(Candidate(sample.source_id, it.question.row) for it, sample in built)]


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
    if spec.shares_haystacks:
        return list(kept)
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
        build = _build_shared if inputs.spec.shares_haystacks else _build_unshared
        alone, seen = _has_one_document(file), Counter[str]()
        budget = inputs.spec.options.get(baselines.RETRIEVAL_TOKENS)
        retriever = Retriever(inputs, budget, file.documents) if budget else None
        for question, whole in build(declared, whole_context_inputs(inputs), file, chosen):
            sample = with_retrieval(inputs, retriever, question, whole) if retriever else whole
            document = question.id if alone else question.document
            yield replace(sample, occurrence=seen[sample.source_id], document=document)
            seen[sample.source_id] += 1


def _build_unshared(
    declared: Questions, inputs: Inputs, file: QuestionFile, chosen: Sequence[Candidate]
) -> Iterator[tuple[Question, Sample]]:
    by_row = {question.row: question for question in file.questions}
    distinct = (each for each in file.questions if each.row not in file.repeats)
    kept = sum(not excerpt_for(inputs, each, file.text_of(each)).dropped for each in distinct)
    dropped_note = _dropped_note(file, kept, "do not fit this length")
    for candidate in chosen:
        question = by_row[candidate.row]
        depth = _depths(declared)[candidate.source_id.rpartition("@")[2]]
        with file.errors_at(question):
            excerpt = excerpt_for(inputs, question, file.text_of(question))
            prompt, notes = among_documents(inputs, file.documents, question, excerpt, depth)
        sample = Sample(
            source_id=candidate.source_id,
            prompt=prompt,
            key=_key(declared, question),
            evidence=(excerpt.text,),
            depth=depth,
            notes=(*notes, *_quality_notes(inputs, question, excerpt.text), *dropped_note),
        )
        yield question, sample


def _build_shared(
    declared: Questions, inputs: Inputs, file: QuestionFile, chosen: Sequence[Candidate]
) -> Iterator[tuple[Question, Sample]]:
    passages, _ = _passages(declared, inputs, file)
    dropped_note = _dropped_note(file, len(passages), "cannot share a haystack")
    built = shared_samples(inputs, file.documents, passages)
    for passage, sample in itertools.islice(built, len(chosen)):
        question, excerpt = passage.question, passage.excerpt
        notes = (*excerpt.notes, *_quality_notes(inputs, question, excerpt.text), *dropped_note)
        yield question, replace(sample, notes=notes)


def _dropped_note(file: QuestionFile, kept: int, why: str) -> list[str]:
    """A note on dropped questions, since two scores may then cover different ones."""
    distinct = len(file.questions) - len(file.repeats)
    note = f"{distinct - kept} of the {distinct} questions {why} and are not asked"
    return [f"{note} ('hayrick audit' says why)"] if kept < distinct else []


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
    if question.written_by_model:
        yield written_by(question.written_by_model)
    if question.choices:
        return
    if answer_pattern(question).search(question.question):
        yield IN_THE_QUESTION
    if shown and searchable_answers(question) and not answer_pattern(question).search(shown):
        yield NOT_IN_THE_DOCUMENT
    if min(map(inputs.tokenizer.count, question.answers)) > ANSWER_TOKENS:
        yield LONG_ANSWER
