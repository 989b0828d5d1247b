"""RULER's problems, scores and aggregates, against values recorded from RULER itself."""

import json
import re
import statistics
from collections import Counter

import pytest

import hayrick
from hayrick.benchmarks import SUITES
from hayrick.benchmarks.ruler.aggregates import THRESHOLD, over_lengths
from support import kit, solvers
from support.tokenizers import SMOL, hub_tokenizer, tokens_sent

TASKS = [task.name for task in SUITES["ruler"].tasks]


def recorded(name):
    return json.loads((kit.require() / "conformance/ruler" / name).read_bytes())


def export(task, length, samples, mirror):
    tokenizer = hub_tokenizer(SMOL)
    return list(
        hayrick.export(task, length=length, samples=samples, tokenizer=tokenizer, mirror=mirror)
    )


def test_every_score_matches():
    rows = kit.recorded("ruler/scores.jsonl")
    assert {row["task"] for row in rows} == set(TASKS)
    graded = [row["score"] for row in hayrick.grade(rows)]
    assert graded == pytest.approx([row["score"] for row in rows], abs=1e-4)


def test_the_published_aggregates():
    published = recorded("published.json")
    assert published["threshold"] == pytest.approx(100 * THRESHOLD)
    for row in published["rows"]:
        ours = over_lengths({int(n): score / 100 for n, score in row["scores"].items()})
        ours = {name: v if isinstance(v, str) else 100 * v for name, v in ours.items()}
        assert ours == pytest.approx(row["by_rule"], abs=1e-3)
        for name, value in row["published"].items():
            if value is not None and name not in row["disagrees"]:
                assert ours[name] == pytest.approx(value, abs=published["tolerance"])


def needle_facts(text, references):
    found, context = solvers.needles(text), text.split("\n")[1:-1]
    plural = solvers.wording("ruler")["niah_template"].split()[0]
    return {
        "needles": len(found),
        "distinct_keys": len({key for key, _ in found}),
        "keys_asked": len(solvers.asked_keys(text)),
        "context_lines": len(context),
        "context_words": len(" ".join(context).split()),
        "singular_wording_share": int(text.split()[0] != plural),
        "value_chars": len(references[0]),
    }


def variable_facts(text, references):
    words = solvers.wording("ruler")
    opening, context = words["vt_template"].partition("{")[0], solvers.problem_part("vt", text)
    example = text.rpartition(opening)[0]
    names = re.findall(r"(?m)^VAR (\w+)", context)
    return {
        "worked_examples": text.count(opening) - 1,
        "example_noise_lines": example.count(words["noise"]),
        "noise_lines": context.count(words["noise"]),
        "assignments": len(names),
        "chain_in_reading_order_share": int(names == references),
        "name_letters": len(names[0]),
        "example_name_letters": len(re.findall(r"VAR (\w+)", example)[0]),
    }


def common_word_facts(text, references):
    opening = solvers.wording("ruler")["cwe_template"].partition("{")[0]
    counts, shown = (
        Counter(solvers.listed_words(solvers.problem_part("cwe", part)))
        for part in (text, text.rpartition(opening)[0])
    )
    (answer_count,) = {counts[word] for word in references}
    (other_count,) = {n for word, n in counts.items() if word not in references}
    return {
        "worked_examples": text.count(opening) - 1,
        "items": counts.total(),
        "distinct_words": len(counts),
        "answer_word_count": answer_count,
        "other_word_count": other_count,
        "example_items": shown.total(),
        "example_distinct_words": len(shown),
        "example_top_count": max(shown.values()),
        "example_other_count": min(shown.values()),
    }


def frequent_word_facts(text, references):
    counts = Counter(solvers.problem_part("fwe", text).split())
    shares = [counts[word] / counts.total() for word in ["...", *references]]
    opening = solvers.wording("ruler")["fwe_template"].partition("{")[0]
    return {
        "worked_examples": text.count(opening) - 1,
        "words": counts.total(),
        "distinct_words": len(counts),
        "word_letters": len(references[0]),
        "dots_share": shares[0],
        **{f"answer_{rank}_share": shares[rank] for rank in (1, 2, 3)},
        "best_other_share": counts.most_common(5)[-1][1] / counts.total(),
    }


def documents_of(text):
    heading = solvers.pattern(solvers.wording("ruler")["qa_document"], i=r"\d+", document="")
    return re.split(f"(?:^|\n\n){heading}", solvers.problem_part("qa", text))[1:]


def question_facts(text, _references):
    documents = documents_of(text)
    return {
        "documents": len(documents),
        "documents_distinct_share": len(set(documents)) / len(documents),
    }


FACTS = {
    "niah": needle_facts,
    "vt": variable_facts,
    "cwe": common_word_facts,
    "fwe": frequent_word_facts,
    "qa": question_facts,
}
# These follow from how far the haystack is filled, and we fill it further than RULER does.
SIZES = {"context_lines", "context_words", "noise_lines", "items", "words", "documents"}


@pytest.mark.parametrize("length", [4096, 32768])
@pytest.mark.parametrize("task", TASKS)
def test_problems_have_the_recorded_shape(task, length, mirror):
    shape, facts = recorded("shape.json")["tasks"][task][str(length)], []
    for row in export(task, length, 8, mirror):
        assert row["max_tokens"] == shape["new_tokens"]
        measure = FACTS[task.removeprefix("ruler/").split("_")[0]]
        facts.append(
            {
                "references": len(row["references"]),
                **measure(solvers.text_of(row), row["references"]),
            }
        )
    growing = SIZES | ({"needles", "distinct_keys"} if facts[0].get("needles", 0) > 4 else set())
    for name in facts[0]:
        ours, theirs = [each[name] for each in facts], shape[name]
        if isinstance(theirs, dict):
            assert 0.93 * theirs["min"] <= statistics.fmean(ours) <= 1.15 * theirs["max"], name
        elif name in growing:
            assert statistics.fmean(ours) == pytest.approx(theirs, rel=0.03), name
        else:
            assert set(ours) == {theirs}, name


@pytest.mark.parametrize("task", ["niah_single_2", "niah_multikey_2", "vt", "cwe"])
def test_the_longest_haystacks_have_the_size_that_ruler_found(task, mirror):
    (row,) = export(f"ruler/{task}", 131072, 1, mirror)
    text = solvers.text_of(row)
    facts = FACTS[task.split("_")[0]](text, row["references"])
    name = {"niah_single_2": "context_words", "vt": "noise_lines", "cwe": "distinct_words"}
    shape = recorded("shape.json")["tasks"][f"ruler/{task}"]["131072"]
    assert facts[name.get(task, "needles")] == pytest.approx(shape["searched_size"], rel=0.01)
    assert 0.99 <= (tokens_sent(row) + row["max_tokens"]) / 131072 <= 1


def frame(task, text, references):
    """A prompt without what is random in it."""
    kind = task.removeprefix("ruler/").split("_")[0]
    if kind == "niah":
        for key in solvers.asked_keys(text):
            text = text.replace(key, "KEY")
        return text.split("\n")[0], text.split("\n")[-1]
    if kind == "vt":
        lines = re.sub(r"\d{5}|\b(?!VAR)[A-Z]{3,5}\b", "X", text).split("\n")
        return [line for line in lines if "X" not in line[:5] and "." in line][-1], set(lines)
    if kind == "cwe":
        return re.sub(r"(?m)(^| )1\. .*", r"\1LIST", text)
    return text.replace(solvers.problem_part(kind, text), "CONTEXT"), kind == "qa" and references


def test_the_recorded_examples_are_framed_as_ours_and_yield_to_the_same_solver(mirror):
    examples = kit.recorded("ruler/examples.jsonl")
    assert {example["task"] for example in examples} == set(TASKS)
    for example in examples:
        task, text = example["task"], example["input"] + example["answer_prefix"]
        row = export(task, example["length"], 2, mirror)[example["position"]]
        ours = frame(task, solvers.text_of(row), row["references"])
        assert ours == frame(task, text, example["references"])
        if "qa" not in task:
            assert sorted(solvers.solve(task, text)) == sorted(example["references"])


def test_needles_lie_at_all_depths(mirror):
    for task in ("niah_single_1", "niah_single_2", "niah_multikey_2"):
        fifths = Counter()
        for row in export(f"ruler/{task}", 4096, 100, mirror):
            text = solvers.text_of(row)
            fifths[5 * text.index(row["references"][0]) // len(text)] += 1
        assert all(8 <= fifths[fifth] <= 34 for fifth in range(5)), (task, fifths)


def test_squad_asks_the_files_questions_in_order_among_paragraphs_of_their_article(mirror):
    articles = json.loads((mirror / "squad/dev-v2.0.json").read_bytes())["data"]
    questions = [
        (asked, paragraph["context"], {other["context"] for other in article["paragraphs"]})
        for article in articles
        for paragraph in article["paragraphs"]
        for asked in paragraph["qas"]
        if not asked["is_impossible"]
    ]
    rows = export("ruler/qa_1", 4096, 100, mirror)
    for row, (asked, own, article) in zip(rows, questions[:100], strict=True):
        text = solvers.text_of(row)
        documents = set(documents_of(text))
        assert asked["question"] in text.rpartition("\n")[2]
        assert row["references"] == [answer["text"] for answer in asked["answers"]]
        assert own in documents
        assert documents <= article or article <= documents


def test_hotpotqa_asks_the_files_questions_in_order_with_all_their_documents(mirror):
    """RULER itself hangs on the eighth of these."""
    questions = json.loads((mirror / "hotpotqa/hotpot_dev_distractor_v1.json").read_bytes())
    for row, asked in zip(export("ruler/qa_2", 4096, 500, mirror), questions[:500], strict=True):
        text = solvers.text_of(row)
        assert asked["question"] in text.rpartition("\n")[2]
        assert row["references"] == [asked["answer"]]
        assert all(f"{title}\n{''.join(rest)}" in text for title, rest in asked["context"])
