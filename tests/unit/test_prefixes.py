"""Finding shared prefixes, and the order that they give."""

import os
import random

import pytest

from hayrick.config.models import Prices
from hayrick.core.files import as_dict, parse_json, to_json
from hayrick.core.prompts import Decoding, Message, Prompt, PromptStats
from hayrick.core.samples import AnswerKey, Sample
from hayrick.data import haystacks
from hayrick.engines.base import Capabilities
from hayrick.engines.caching import CacheRules, split_at_prefixes
from hayrick.inference import prompts as reading
from hayrick.inference.order import PrefixQueue, linked_jobs
from hayrick.inference.prefixes import with_prefixes
from hayrick.inference.requests import Job, PlannedRequest
from support.tasks import words


class Priced:
    prices = Prices(input=1, output=1, cached_input=0.1, cache_write=1.25)

    def __init__(self, *rules, **named):
        self.capabilities = Capabilities(cache=CacheRules(*rules, **named))


def job_of(prompts, name="job"):
    prompts = [Prompt.user([each]) if isinstance(each, str) else each for each in prompts]
    requests = [
        PlannedRequest(f"{name}{n}", n, "", PromptStats.of(each), Decoding(1), each)
        for n, each in enumerate(prompts)
    ]
    return Job(name, None, requests)


def marked(prompts, *rules, **named):
    return with_prefixes([job_of(prompts)], Priced(*rules, **named))[0].requests


def lines(count, tag="a"):
    return "".join(f"{words(20, f'{tag}{line}')}\n" for line in range(count))


def asked(document, count=10):
    return [f"{document}{'abcdefghijklmnopqrstuvwxyz'[n]} is what?" for n in range(count)]


def random_prompts(rng):
    """Each continues an opening of an earlier one, with awkward text near where they part."""
    pieces = [
        "word",
        "x",
        " ",
        " ",
        "\n",
        "\n\n",
        " \n",
        "\t",
        ".",
        "漢字",
        "e\u0301",
        "😀",
        "|",
        "~",
    ]
    texts = ["".join(rng.choices(pieces[:-2], k=3000))]
    for _ in range(40):
        earlier = rng.choice(texts)
        kept = len(earlier) - rng.choice([0, 1, 2, 5, 30, 1500])
        texts.append(earlier[:kept] + "".join(rng.choices(pieces, k=rng.choice([0, 2, 9, 2000]))))

    def prompt(text):
        turns, role = [], "user"
        for piece in text.replace("~", "|~").split("|"):
            role = "assistant" if piece.startswith("~") else "user"
            turns.append(Message(role, (piece.removeprefix("~"),)))
        return Prompt(tuple(turns), prefill=rng.choice(["", "It is"]))

    return list(map(prompt, texts))


@pytest.mark.parametrize("kind", ["breakpoints", "explicit"])
@pytest.mark.parametrize("seed", range(20))
def test_a_prefix_is_exactly_shared_and_leaves_no_blank_part(seed, kind):
    openings = {}
    for planned in (requests := marked(random_prompts(random.Random(seed)), kind)):
        request = reading.PromptReader().request(planned)
        turns = split_at_prefixes(request)
        assert ["".join(p.text for p in parts) for _, parts in turns] == [
            turn["content"] for turn in request.prompt.chat()
        ]
        assert all(part.text.strip() for _, parts in turns if len(parts) > 1 for part in parts)
        assert sum(p.marked for _, parts in turns for p in parts) == min(len(request.prefixes), 4)
        assert len(request.prefixes) <= (1 if kind == "explicit" else 40)
        placed, end = [], 0
        for role, parts in turns:
            for part in parts:
                end += len(part.text)
                placed.append((role, end, part.text))
            end += 1
        length = len(Prompt(request.prompt.messages).text)
        for prefix in request.prefixes:
            assert prefix.length < length
            before = tuple(each for each in placed if each[1] <= prefix.length)
            openings.setdefault(prefix.id, []).append(before)
    assert sum(bool(planned.prefixes) for planned in requests) > 20
    assert all(len(same) > 1 and len(set(same)) == 1 for same in openings.values())


@pytest.mark.parametrize(
    ("opening", "endings", "left"),
    [
        (lines(100) + "\n", ["Who?", "And why?"], ""),
        (lines(100), ["Question: who?", "Question: why?"], ""),
        (words(2000), [" alpha one", " alpha two"], " alpha"),
        ("漢字" * 2000, ["一", "二"], ""),
        (lines(100), ["The same question?"] * 2, ""),
    ],
)
def test_a_prefix_ends_at_a_line_or_else_at_a_word(opening, endings, left):
    (prefix,) = marked([opening + ending for ending in endings])[0].prefixes
    assert len(opening) <= prefix.length <= len(opening + left)


def test_a_short_document_opens_a_long_one_in_another_job():
    sizes = {"long": 400, "other": 0, "short": 100, "middle": 200}
    jobs = [job_of(asked(lines(size) or lines(100, "b")), name) for name, size in sizes.items()]
    jobs = with_prefixes(jobs, Priced("breakpoints"))
    assert [[p.length for p in job.requests[0].prefixes] for job in jobs[:1]] == [
        [len(lines(size)) for size in (100, 200, 400)]
    ]
    together = [[job.name for job in linked] for linked in linked_jobs(jobs)]
    assert together == [["long", "short", "middle"], ["other"]]

    queue, sent = PrefixQueue(), []
    queue.add(planned for job in jobs for planned in job.requests)
    while len(sent) < 40:
        sent.append((group := queue.take(0))[0].key[:-1])
        queue.release(group, 0)
    assert sent == [name for name in ("short", "middle", "long", "other") for _ in range(10)]


@pytest.mark.parametrize(
    ("prompts", "rules"),
    [
        ([lines(100, "a"), lines(100, "b")], {}),
        ([lines(15) + lines(2000, tag) for tag in "bc"], {}),
        (asked(lines(20)), {"kind": "breakpoints", "least_tokens": 1024}),
        (asked(lines(100)), {"kind": "none"}),
        ([Prompt.user([lines(100)]), Prompt.completion([lines(100)])], {}),
    ],
    ids=["unrelated", "a sliver", "under the least", "no cache", "other modes"],
)
def test_a_prefix_that_cannot_pay_is_not_marked(prompts, rules):
    assert not any(planned.prefixes for planned in marked(prompts, **rules))


def test_a_prefix_stays_within_the_most_that_is_cached():
    (prefix,) = marked(asked(lines(1000)), "breakpoints", most_tokens=5000)[0].prefixes
    assert 3500 < prefix.tokens < 5000


def test_long_prompts_after_one_instruction_go_to_any_replica():
    queue = PrefixQueue()
    queue.add(marked([lines(50) + lines(50, f"t{number}") for number in range(20)]))
    queue.release(group := queue.take(0), 0)
    assert len(group) == 20
    assert len(queue.take(1)) == 1


def test_an_index_of_the_last_release_opens_and_its_prompts_are_compared():
    job = job_of(asked(lines(100)))
    for place, planned in enumerate(job.requests):
        old = as_dict(planned)
        del old["outline"]["opening"], old["prefixes"]
        old["outline"]["openings"] = ["0123456789ab"]
        job.requests[place] = parse_json(to_json(old), PlannedRequest)
    assert all(planned.prefixes for planned in with_prefixes([job], Priced())[0].requests)


def test_prompts_are_read_in_any_order_with_few_row_groups_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(haystacks, "_GROUP_CHARACTERS", 3000)
    monkeypatch.setattr(reading, "_MOST_BYTES", 5000)
    prompts = [
        Prompt((Message("system", ()), Message("user", ("Read. ", os.urandom(500).hex(), "Why?"))))
        for _ in range(30)
    ]
    samples = (Sample(str(n), prompt, AnswerKey(["a"])) for n, prompt in enumerate(prompts))
    haystacks.write_haystack(path := tmp_path / "h.parquet", samples)
    requests = [
        PlannedRequest(str(n), n, "", PromptStats.of(each), Decoding(1))
        for n, each in enumerate(prompts)
    ]
    reader = reading.PromptReader(Job("job", path, requests))
    for planned in random.Random(0).sample(requests, 30):
        assert reader.take(planned) == prompts[planned.position]
        assert len(reader._groups) <= 2
    assert not reader._groups
