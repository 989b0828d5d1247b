"""The report of 20 models × 60 tasks × 5 lengths × 100 samples: building it, and opening it.

The scores are made up and written straight into a store, since sending 600,000 requests would take
far longer than what is measured. The prompts have their full length, from 8k to 128k tokens.
"""

import random
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlparse

from bench.measure import measure
from hayrick.benchmarks import SUITES
from hayrick.benchmarks.haystack import filler
from hayrick.core.files import link, read_json, to_json, write_bytes, write_json
from hayrick.core.hashing import digest
from hayrick.core.prompts import Prompt
from hayrick.core.replies import Reply
from hayrick.core.task import AnswerKey, Sample
from hayrick.data.dataset import Dataset
from hayrick.data.haystacks import write_haystack
from hayrick.scoring.records import Details, Record, ReplyLink
from hayrick.scoring.summaries import scores_of, suite_means, tally, usage_of
from hayrick.storage.replies import encode_reply
from support.browser import Visit, chromium
from support.lab import Lab, served
from support.servers import ScriptedServer

MODELS, SAMPLES = 20, 100
LENGTHS = [8192 << doubling for doubling in range(5)]
RULER = [task.name for task in SUITES["ruler"].tasks]
TASK_NAMES = [*RULER, *(f"made/task_{number}" for number in range(60 - len(RULER)))]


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
        summary = replace(
            template.summary, task=spec.task, length=spec.length, **ids, **tally(samples)
        )
        made_from = replace(template.provenance, spec=spec, model=identity)
        record = replace(template, summary=summary, provenance=made_from)
        store.details(record.score_id).write_bytes(to_json(Details(samples=samples, dropped=[])))
        store.score(record.score_id).write_bytes(to_json(record))
        yield summary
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


def megabytes(paths):
    return f"{sum(path.stat().st_size for path in paths) / 1e6:.1f} MB"


def main(scratch):
    lab = Lab(Path(scratch, "workspace"))
    fill(lab)
    print("the first build:", measure("hayrick", "report", cwd=lab.root))
    print("with the prompts folded already:", measure("hayrick", "report", cwd=lab.root))
    files = [path for path in (lab.root / "data/report").rglob("*") if path.is_file()]
    print(f"the site: {len(files)} files, {megabytes(files)}")
    with chromium() as browser:
        for _ in range(3):
            open_first_page(Visit(browser, lab.root / "data/report/index.html"))


def open_first_page(visit):
    """In a new profile with nothing cached, by the page's own clock."""
    visit.page.goto(visit.address, wait_until="commit")
    table, figure = (
        visit.page.wait_for_function(f"() => document.querySelector('{what}') && performance.now()")
        for what in ("table", "main:not([aria-busy]) svg")
    )
    assert not visit.problems, visit.problems
    size = megabytes(Path(unquote(urlparse(url).path)) for url in visit.files)
    seconds = (f"{moment.json_value() / 1000:.2f} s" for moment in (table, figure))
    print(f"the first page: {size}; its table and then its figure after {' and '.join(seconds)}")
    visit.page.context.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else scratch)  # A folder that is named is kept.
