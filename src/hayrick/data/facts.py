"""The table that validation checks: a row of ids and measurements for each written sample.

It holds no text of a prompt, a question or an answer. So neither can a result or the Data Docs.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hayrick.benchmarks import task_of
from hayrick.benchmarks.haystack.inspection import inspect_haystack, shows_shared_haystacks
from hayrick.core.samples import HAYSTACK, Candidate, Inputs, Sample
from hayrick.core.text import count_words
from hayrick.data.dataset import Row

# What each column holds. A dataset that shares haystacks also has those of `Findings`.
COLUMNS = {
    "source_id": "The sample's id in its source.",
    "occurrence": "Counts up from 0 where a protocol uses one row more than once.",
    "repeat": "Which repeat of the prompt it is, counting from 0.",
    "chosen": "The id that the sample stage chose for this position.",
    "document": "The id of the document that it asks about, if the task has documents.",
    "depth": "Where its evidence lies, from 0 (start) to 1 (end), if the task knows.",
    "size": "Its length in the task's own unit, or 0 if the task has no limit.",
    "words": "The number of words in its prompt.",
    "characters": "The number of characters in its prompt.",
    "turns": "The number of messages in its prompt.",
    "references": "How many right answers it has that are not blank.",
    "reference_characters": "The number of characters in its shortest right answer.",
    "reference_in_prompt": "Whether a right answer appears in the prompt, letter for letter.",
    "lost_evidence": "How many pieces of planted evidence are missing from the prompt.",
    "duplicate": "Whether an earlier sample has the same prompt, not counting repeats.",
    "indexed": "Whether its prompt and answer key are those that the dataset id covers.",
}


def measure_samples(
    inputs: Inputs, chosen: Sequence[Candidate], rows: Sequence[Row], samples: Iterable[Sample]
) -> Iterator[dict[str, Any]]:
    measure, seen = task_of(inputs.spec).measure, set()
    for inspected, candidate, row in itertools.zip_longest(_inspect(inputs, samples), chosen, rows):
        if inspected is None:
            return
        sample, findings = inspected
        text, prompt = sample.prompt.text, sample.prompt.digest()
        references = [str(each) for each in sample.key.references if str(each).strip()]
        indexed = bool(row and (row.outline.digest, row.key) == (prompt, sample.key))
        yield {
            "source_id": sample.source_id,
            "occurrence": sample.occurrence,
            "repeat": sample.repeat,
            "chosen": candidate.source_id if candidate else "",
            "document": sample.document,
            "depth": sample.depth,
            "size": measure(inputs, sample) if measure else 0,
            "words": row.outline.words if indexed else count_words(text),
            "characters": len(text),
            "turns": len(sample.prompt.messages),
            "references": len(references),
            "reference_characters": min(map(len, references), default=0),
            "reference_in_prompt": any(each in text for each in references),
            "lost_evidence": sum(evidence not in text for evidence in sample.evidence),
            "duplicate": (prompt, sample.repeat) in seen,
            "indexed": indexed,
            **findings,
        }
        seen.add((prompt, sample.repeat))


def _inspect(inputs: Inputs, samples: Iterable[Sample]) -> Iterator[tuple[Sample, dict[str, bool]]]:
    """Each sample, with the findings on its haystack if it shares one."""
    if not shows_shared_haystacks(inputs.spec):
        yield from ((sample, {}) for sample in samples)
        return
    for _, group in itertools.groupby(samples, lambda each: each.key.extra.get(HAYSTACK)):
        together = list(group)
        findings = list(inspect_haystack(inputs, together[:: inputs.spec.repeats]))
        for place, sample in enumerate(together):
            yield sample, findings[place // inputs.spec.repeats]._asdict()
