"""Choose what a log is scored against: our samples if its rows match them, or else its own."""

import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from hayrick.benchmarks import get_task, task_of
from hayrick.core import console
from hayrick.core.errors import HayrickError
from hayrick.core.files import plain, to_json
from hayrick.core.hashing import digest
from hayrick.core.lengths import task_at_length
from hayrick.core.prompts import PromptStats
from hayrick.core.samples import AnswerKey, Candidate, Spec
from hayrick.core.sources import OWN, FetchedFile
from hayrick.data.dataset import Row
from hayrick.data.selection import inputs_of
from hayrick.data.standalone import DatasetFlags, data_settings, fitted_specs
from hayrick.importing.groups import Entry, Group, RepeatedError
from hayrick.importing.keys import answer_key, at_row, fetcher
from hayrick.importing.matching import Matches, match
from hayrick.planning.plans import sources_of
from hayrick.planning.specs import wanted_specs
from hayrick.scoring.records import LOGGED_KEYS, PROMPT_NOTES
from hayrick.sources import sizes
from hayrick.sources.fetch import fetch_all
from hayrick.storage.workspace import Workspace

_FLAGS = "--length, --samples, --seed, --option, --tokenizer or --mirror"
_MOST_DOWNLOADED = 2_000_000_000  # Bytes.


@dataclass(frozen=True, kw_only=True)
class LoggedDataset:
    """A dataset with the log's row for each sample and repeat, or None where the log has none."""

    spec: Spec
    files: dict[FetchedFile, Path]
    rows: list[tuple[Row, Entry | None]]
    prompts: dict[Entry, str]  # How each that could be compared stands to ours.
    candidates: list[Candidate] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Ours:
    spec: Spec
    files: dict[FetchedFile, Path]
    matches: Matches

    @property
    def identical(self) -> int:
        return Counter(self.matches.prompts.values())["identical"]


def dataset_for(group: Group, given: DatasetFlags, workspace: Workspace) -> LoggedDataset:
    stated = group.stated
    named = stated.source_id is not None
    # Rows with our ids are of the whole task, unless they are numbered and do not say so.
    of_all = named and (stated.position is None or "samples" in stated.model_fields_set)
    sized = given.samples or stated.samples or stated.count or of_all
    count = None if of_all else _count(group, given)
    if not sized and count != get_task(group.task).samples:  # Its last rows could be missing.
        raise HayrickError(
            f"{group.entries[0].log.path} shows {count:,} samples of {group.title}, but does not "
            "say how many its run had. Give that number with --samples."
        )
    return _choose(group, given, workspace, count)


def _choose(
    group: Group, given: DatasetFlags, workspace: Workspace, samples: int | None
) -> LoggedDataset:
    stated, named = group.stated, group.stated.source_id is not None
    flags = replace(
        given,
        length=_length_by_size(group) if group.length is None else group.length,
        samples=given.samples or stated.samples or samples,
        seed=stated.seed if given.seed is None else given.seed,
        options={**stated.options, **(given.options or {})},
    )
    data_settings(group.task, flags, group.entries[0].where, workspace)  # Refuse bad ones first.
    task = get_task(group.task)
    if flags.length is None and task.unit not in ("cut", "none"):
        return _on_ours(group, _find_length(group, flags, workspace))
    if not any(e.prompt or named or not e.row.references for e in group.entries):
        return _on_its_own(group, flags, given, workspace, "the log has no prompts or ids", {})
    try:
        ours = _build(group, flags, workspace)
    except HayrickError as error:
        countable = stated.count or stated.position is not None or not named
        if isinstance(error, RepeatedError) or not countable or group.task.startswith(OWN):
            raise
        console.warn(
            f"Hayrick's samples of {group.title} could not be built, so the log is scored against "
            f"its own references. {error}"
        )
        return _on_its_own(
            group, flags, given, workspace, "Hayrick's samples could not be built", {}
        )
    places, rows = ours.matches.places, ours.matches.rows
    # Another tool can generate other problems under our ids, but it cannot read other source rows.
    by_id = named and (places or not task.fills_length)
    are_ours = by_id or 2 * len(places) > len(group.entries)
    same_keys = all(_same_extra(entry, rows[place].key) for entry, place in places.items())
    if ours.spec.own or (are_ours and same_keys):
        return _on_ours(group, ours)
    if are_ours:
        _refuse_foreign(group, ours)
    reason = (
        "the log's answer keys differ from Hayrick's"
        if are_ours
        else "the log's samples are not Hayrick's"
    )
    return _on_its_own(group, flags, given, workspace, reason, ours.matches.prompts)


def _same_extra(entry: Entry, key: AnswerKey) -> bool:
    """Whether a row's `extra` equals ours, ignoring the nulls that tabular tools add."""
    theirs, ours = (
        {name: value for name, value in (extra or {}).items() if value is not None}
        for extra in (entry.row.extra, plain(key.extra))
    )
    return entry.row.extra is None or theirs == ours


def _length_by_size(group: Group) -> int | None:
    """The usual length that the longest row nearly fills, or else that row's own size."""
    size = max(entry.row.size or 0 for entry in group.entries)
    return (_power_of_two(size) if size > 0.9 * _power_of_two(size) else size) or None


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _count(group: Group, given: DatasetFlags) -> int:
    """How many samples the run had. If unstated, over half of a full run counts as all."""
    stated, task = group.stated, get_task(group.task)
    last = max(entry.row.position or 0 for entry in group.entries)
    held = max(last + 1, *Counter(entry.row.repeat for entry in group.entries).values())
    said = given.samples or stated.count or (stated.samples if task.fills_length else None)
    if said is None and stated.samples is None and held < (task.samples or 0) < 2 * held:
        said = task.samples
    return said or held


def _build(group: Group, flags: DatasetFlags, workspace: Workspace) -> _Ours:
    store, data = workspace.store, data_settings(group.task, flags, "import-replies", workspace)
    (spec,) = fitted_specs(data, flags, store, workspace)
    spec, sources = replace(spec, repeats=1), sources_of(spec)
    if not flags.mirror and (size := sizes.measure(sources, store)).to_download > _MOST_DOWNLOADED:
        raise HayrickError(
            f"{size.describe()} Download them with 'hayrick fetch --mirror DIR', and import again "
            "with --mirror DIR."
        )
    files = fetch_all(sources, flags.mirror, store, copy=False)
    inputs = inputs_of(spec, {file.name: path for file, path in files.items()}, store)
    return _Ours(spec, files, match(group, inputs))


def _find_length(group: Group, flags: DatasetFlags, workspace: Workspace) -> _Ours:
    """Guess a length that the log does not state, accepting one that reproduces its prompts."""
    task, stats = get_task(group.task), [e.prompt.stats for e in group.entries if e.prompt]
    longest = [each.words if task.unit == "words" else each.estimated_tokens for each in stats]
    guesses = list(task.lengths) if task.unit == "level" or len(task.lengths) == 1 else []
    guesses += [_power_of_two(max(longest))] if stats and task.unit != "level" else []
    for length in dict.fromkeys(guesses if stats else ()):
        ours = _build(group, replace(flags, length=length), workspace)
        if 2 * ours.identical > len(group.entries):
            return ours
    raise HayrickError(
        f"{group.entries[0].log.path} does not say at which length {group.task} was run. "
        "Name that with --length."
    )


def _refuse_foreign(group: Group, ours: _Ours) -> None:
    if foreign := [entry for entry in group.entries if entry not in ours.matches.places]:
        source_id, more = foreign[0].row.source_id, len(foreign) - 1
        if any(row.source_id == source_id for row in ours.matches.rows):
            problem = f"its references are not those of sample {source_id}"
        else:
            problem = f"its {f'id {source_id}' if source_id else 'prompt'} matches no sample"
        raise HayrickError(
            f"{foreign[0].where}: {problem} of {task_at_length(group.task, ours.spec.length)}"
            f"{f', and {more:,} more rows match none' * bool(more)}. Remove what does not belong, "
            f"or describe the log's dataset with {_FLAGS}."
        )


def _on_ours(group: Group, ours: _Ours) -> LoggedDataset:
    _refuse_foreign(group, ours)
    matches, repeats = ours.matches, group.stated.repeats
    found = {(place, entry.row.repeat): entry for entry, place in matches.places.items()}
    rows = []
    for (place, row), repeat in itertools.product(enumerate(matches.rows), range(repeats)):
        entry, asked = found.get((place, repeat)), replace(row, repeat=repeat)
        state = matches.prompts.get(entry, "unknown") if entry else "identical"
        if entry and state != "identical":  # What we did to our prompt says nothing of theirs.
            asked = replace(asked, outline=_stats(entry, row.key), notes=(PROMPT_NOTES[state],))
        rows.append((asked, entry))
    return LoggedDataset(
        spec=replace(ours.spec, repeats=repeats),
        files=ours.files,
        rows=rows,
        prompts=matches.prompts,
        candidates=matches.candidates,
    )


def _stats(entry: Entry | None, key: AnswerKey) -> PromptStats:
    """The stats of a row's prompt. A missing prompt gets a digest that no real one has."""
    if entry and entry.prompt:
        return entry.prompt.stats
    sample = [entry.row.source_id, entry.row.position] if entry else [None, None]
    return PromptStats(digest([*sample, key.references]), 0, 0, 0, 0)


def _on_its_own(
    group: Group,
    flags: DatasetFlags,
    given: DatasetFlags,
    workspace: Workspace,
    reason: str,
    prompts: dict[Entry, str],
) -> LoggedDataset:
    """Make a dataset of the log's own references and prompt digests, stored as its one source."""
    count, stated = _count(group, given), group.stated
    flags = replace(flags, samples=flags.samples or count)
    ((spec, _),) = wanted_specs(data_settings(group.task, flags, "import-replies", workspace))
    if spec.own or spec.questions or spec.documents:  # As the log's own, they would be public.
        raise HayrickError(
            f"{group.entries[0].where}: replies about your own files must answer Hayrick's samples "
            f"of {group.title}, but {reason}. Keep every field that 'hayrick export' writes."
        )
    _refuse_copies(group)
    spec, store = replace(spec, repeats=stated.repeats), workspace.store
    fetch, rows, seen = fetcher(flags.mirror, lambda: store), [], Counter[tuple[str, int]]()
    for position, repeat, entry in _in_order(group, count):
        key, name, document = AnswerKey([]), str(position), None
        if entry:
            name, document = entry.row.source_id or name, entry.row.document
            with at_row(entry.where):
                key = answer_key(task_of(spec), entry.row.references, entry.row.extra, fetch)
        row = Row(name, seen[name, repeat], _stats(entry, key), key, document, None, (), repeat)
        seen[name, repeat] += 1
        rows.append((row, entry))
    content = to_json([[row.source_id, row.outline.digest, row.key] for row, _ in rows])
    sha256 = store.add_source_bytes(content)
    file = FetchedFile(LOGGED_KEYS, "data", sha256, len(content), None, None, False, False, "", "")
    return LoggedDataset(
        spec=spec,
        files={file: store.source(file.sha256)},
        rows=rows,
        prompts=prompts,
        unchecked=[f"the log's own samples and references, and how they were made: {reason}"],
    )


def _refuse_copies(group: Group) -> None:
    """Refuse a row that asks what an earlier one did, whatever position it claims."""
    seen: dict[str, Entry] = {}
    for entry in group.entries:
        row, prompt = entry.row, entry.prompt and entry.prompt.turns
        sample = digest([prompt, row.source_id, row.references, row.repeat])
        if prompt and (first := seen.setdefault(sample, entry)) is not entry:
            raise RepeatedError(entry, first)


def _in_order(group: Group, count: int) -> Iterator[tuple[int, int, Entry | None]]:
    """Each position and repeat with its row. Rows with no position are taken as they come."""
    numbered, found = all(e.row.position is not None for e in group.entries), {}
    counters = [itertools.count() for _ in range(group.stated.repeats)]
    for entry in group.entries:
        position = entry.row.position if numbered else next(counters[entry.row.repeat])
        if (position or 0) >= count:
            raise HayrickError(
                f"{entry.where}: its position is beyond the run's {count:,} samples. "
                "Remove the row, or give the right number with --samples."
            )
        found[position, entry.row.repeat] = entry
    for position, repeat in itertools.product(range(count), range(group.stated.repeats)):
        yield position, repeat, found.get((position, repeat))
