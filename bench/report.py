"""The report at scale. The scores are made up, since sending their requests would take hours.

`build`: 20 models × 60 tasks × 5 lengths × 100 samples are written straight into a store, with
prompts of their full length, from 8k to 128k tokens. It measures `hayrick report`.

`browse`: 50 models × 80 tasks × 6 lengths × 100 samples are made in memory, without replies or
prompts, which no page but a score's own loads. It measures opening and sorting in Chromium.
"""

import argparse
import itertools
import random
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np

from bench.measure import measure
from hayrick.benchmarks import SUITES
from hayrick.benchmarks.haystack import filler
from hayrick.core.files import link, read_json, to_json, write_bytes, write_json
from hayrick.core.hashing import digest
from hayrick.core.prompts import Prompt
from hayrick.core.replies import Reply
from hayrick.core.samples import AnswerKey, Sample
from hayrick.data.dataset import Dataset
from hayrick.data.haystacks import write_haystack
from hayrick.provenance.latest import latest_scores
from hayrick.provenance.listing import list_run
from hayrick.reporting.chunks import Chunks
from hayrick.reporting.measures import Measure
from hayrick.reporting.results import Cost, Result, Samples
from hayrick.reporting.site import write_views
from hayrick.scoring.records import Details, Record, ReplyLink
from hayrick.scoring.summaries import scores_of, suite_means, tally, usage_of
from hayrick.storage.replies import encode_reply
from support.browser import Visit, chromium
from support.lab import Lab, served
from support.servers import ScriptedServer
from support.summaries import summary

MODELS, SAMPLES = 20, 100
LENGTHS = [8192 << doubling for doubling in range(5)]
RULER = [task.name for task in SUITES["ruler"].tasks]
TASK_NAMES = [*RULER, *(f"made/task_{number}" for number in range(60 - len(RULER)))]
PARTS = ("browse", "build")
PAGES = {
    "the first page": "leaderboard",
    "a leaderboard of 67 tasks": "leaderboard?subject=own&variant=128k",
    "two models on every task": "compare",
    "every model's heat map": f"length?subject={RULER[0]}",
}
# Each time is taken once the frame that shows the change has been drawn.
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
WATCH = f"""
const seen = new Set();
const moments = {{ table: "table", finished: "main:not([aria-busy]) table" }};
new MutationObserver(() => {{
  for (const [name, selector] of Object.entries(moments)) {{
    if (seen.has(name) || !document.querySelector(selector)) continue;
    seen.add(name);
    {PAINTED}.then(() => (window[name] = performance.now()));
  }}
}}).observe(document, {{ subtree: true, childList: true, attributeFilter: ["aria-busy"] }});
"""
SORT = f"""async () => {{
  const start = performance.now();
  document.querySelectorAll("thead button")[1].click();
  await {PAINTED};
  return performance.now() - start;
}}"""


def prompts(length):
    """Paragraphs from one pool, at four characters to a token, with a fact among them."""
    rng = random.Random(length)
    sentences = filler.sentences(rng)
    pool = ["".join(next(sentences) for _ in range(8)) for _ in range(2000)]
    for number in range(SAMPLES):
        segments = rng.choices(pool, k=4 * length * len(pool) // sum(map(len, pool)))
        fact = f"The code is {number:06}. "
        segments.insert(len(segments) * number // SAMPLES, fact)
        yield Sample(str(number), Prompt.user(segments), AnswerKey([]), evidence=(fact,))


def write_datasets(workspace, template):
    """Each has an id of its own, so each is read and folded although the bytes are shared."""
    for length in LENGTHS:
        haystack = workspace.private / f"{length}.parquet"
        write_haystack(haystack, prompts(length))
        for task in TASK_NAMES:
            spec = replace(template.provenance.spec, task=task, length=length, samples=SAMPLES)
            link(haystack, workspace.output("haystacks", spec, ".parquet"))
            write_json(workspace.output("haystacks", spec, ".json"), Dataset(digest(spec.name), []))
            yield spec


def answer(model, spec, like, rng):
    """One model's samples and replies. Every third task is graded, on 20 documents."""
    place = TASK_NAMES.index(spec.task)
    skill = 0.99 - (model + place % 7) / 90 * (1 + LENGTHS.index(spec.length)) ** 0.7
    for number in range(SAMPLES):
        depth, steps = number / SAMPLES, 1 if place % 3 else 4
        score = sum(rng.random() < skill ** (1 + 4 * depth * (1 - depth)) for _ in range(steps))
        reply = Reply(
            key=digest([model, spec.name, number]),
            outcome="ok",
            text=f"I have read all of the notes, and the code is {rng.randrange(10**6):06}.",
            prompt_tokens=spec.length,
            completion_tokens=20,
            cost=spec.length * 1e-5 / 1.3**model,
        )
        changes = {"source_id": str(number), "depth": depth, "score": score / steps}
        changes |= {
            "document": None if place % 3 else str(number // 5),
            "answer": reply.text[-7:-1],
        }
        yield replace(like, **changes, replies=[ReplyLink(reply.key, reply.id)]), reply


def write_scores(store, model, specs, template, like):
    identity, rng, lines = {"model": f"model-{model}"}, random.Random(model), []
    for spec in specs:
        samples, replies = zip(*answer(model, spec, like, rng), strict=True)
        lines += map(encode_reply, replies)
        ids = dict.fromkeys(("dataset_id", "recipe_id"), digest(spec.name))
        ids |= {"score_id": digest([model, spec.name]), **identity, "usage": usage_of(replies)}
        score = replace(
            template.summary, task=spec.task, length=spec.length, **ids, **tally(samples)
        )
        validation = replace(template.provenance.validation, dataset_id=score.dataset_id)
        made_from = replace(template.provenance, spec=spec, model=identity, validation=validation)
        record = replace(template, summary=score, provenance=made_from)
        store.details(record.score_id).write_bytes(to_json(Details(samples=samples, dropped=[])))
        store.score(record.score_id).write_bytes(to_json(record))
        yield score
    write_bytes(store.replies / digest(identity) / "all.jsonl", b"".join(lines))


def fill(lab):
    with ScriptedServer() as server:
        (score,) = lab.run("haystack/needle", served(server), lengths=512, samples=1, until="score")
    workspace, store, (like,) = lab.workspace, lab.workspace.store, lab.samples(score)
    template = read_json(store.score(score.score_id), Record)
    specs = list(write_datasets(workspace, template))
    scores = [
        s for model in range(MODELS) for s in write_scores(store, model, specs, template, like)
    ]
    details = ((s, read_json(store.details(s.score_id), Details)) for s in scores)
    scored = {s.score_id: scores_of(s.task, own.samples) for s, own in details}
    for record in list(suite_means(scores, template.made, scored)):
        store.score(record.score_id).write_bytes(to_json(record))
        scores.append(record.summary)
    write_json(workspace.data / "scores/scores.json", scores)
    list_run(workspace, scores)
    assert len(latest_scores(workspace)) >= len(scores)  # Or the report would leave them out.


def megabytes(paths):
    return f"{sum(path.stat().st_size for path in paths) / 1e6:.1f} MB"


def build(lab):
    fill(lab)
    print("the first build:", measure("hayrick", "report", cwd=lab.root))
    assert any((lab.workspace.store.cache / "folded").iterdir())  # It found the prompts.
    print("with the prompts folded already:", measure("hayrick", "report", cwd=lab.root))
    print_size(lab.root / "data/report")


def print_size(site):
    files = [path for path in site.rglob("*") if path.is_file()]
    print(f"the site: {len(files)} files, {megabytes(files)}")


def many_results(models):
    """RULER with its means, and 67 further tasks on one leaderboard. One task has depths."""
    rng, numbers, names = np.random.default_rng(0), itertools.count(), tuple(map(str, range(100)))
    tasks = [*RULER, *(f"own/task_{number}" for number in range(80 - len(RULER)))]

    def result(model, task, length, mean, members=(), samples=None):
        ends = {"ci_low": max(mean - 0.06, 0), "ci_high": min(mean + 0.06, 1)}
        score = replace(summary(task, length, mean), model=f"model-{model}", **ends)
        cost = Cost(100 * (length or 1), (length or 1) * 1e-3 / 1.1**model, 0)
        return Result(next(numbers), score, Measure(""), "", members, samples, cost, (0, 0))

    for model, (step, length) in itertools.product(range(models), enumerate([4096, *LENGTHS])):
        own = []
        for place, task in enumerate(tasks):
            scores = 1.0 * (rng.random(100) < 0.99 - (model + place % 7) * (1 + step) / 500)
            depths = tuple(None if place else number / 100 for number in range(100))
            samples = Samples(names, names, depths, scores)
            own.append(result(model, task, length, float(scores.mean()), samples=samples))
        members = own[: len(RULER)]
        mean = statistics.fmean(member.summary.score for member in members)
        yield from [*own, result(model, "ruler", length, mean, members)]


def browse(lab, models):
    site = lab.root / "site"
    write_views(lab.workspace, list(many_results(models)), Chunks(site / "data"), site)
    print_size(site)
    with chromium() as browser:
        for name, route in PAGES.items():
            print(f"{name}:", open_and_sort(Visit(browser, site / "index.html"), route))


def open_and_sort(visit, route):
    """In a new profile with nothing cached, by the page's own clock."""
    page = visit.page
    page.add_init_script(WATCH)
    page.goto(f"{visit.address}#{route}", wait_until="commit")
    page.wait_for_function("() => window.finished", timeout=120_000)
    table, finished = page.evaluate("[window.table, window.finished]")
    sorts = [page.evaluate(SORT) for _ in range(5)]
    assert not visit.problems, visit.problems
    size = megabytes(Path(unquote(urlparse(url).path)) for url in visit.files)
    page.context.close()
    return (
        f"{size}; the table after {table / 1000:.2f} s, all figures after {finished / 1000:.2f} s; "
        f"a sort takes {statistics.median(sorts):.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--models", type=int, default=50, help="of the report that is browsed")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the reports")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lab = Lab(Path(options.keep or scratch, "workspace"))
        if "browse" in options.parts:
            browse(lab, options.models)
        if "build" in options.parts:
            build(lab)


if __name__ == "__main__":
    main()
