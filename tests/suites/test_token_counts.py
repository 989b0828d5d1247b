"""Counting by piece must give what tokenizing the whole text gives."""

import functools
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hayrick.core.errors import HayrickError
from hayrick.core.prompts import Prompt
from hayrick.core.tokenizers import TokenizerFiles
from hayrick.storage.store import Store
from hayrick.tokens.counts import tokenizer_folder
from hayrick.tokens.cuts import cut_middle
from hayrick.tokens.encodings import Encoding
from hayrick.tokens.pieces import PieceCounter, seam_characters
from hayrick.tokens.pins import Pins
from hayrick.tokens.tokenizer import PLAIN_CLASSES, ModelTokenizer, encode_prompt, load_tokenizer
from support.stand_ins import tiktoken_file
from support.tokenizers import GPT2, SMOL, T5, copy_tokenizer, hub_tokenizer, reference_tokenizer

AWKWARD = [
    " ",
    "  ",
    "\n",
    "\n\n",
    "\t",
    "\xa0",
    "'s",
    "word",
    "1234567",
    "...",
    "é",
    "書",
    "\u0301",
]
AWKWARD += ["<|im_end|>", "<|endoftext|>", "</s>", "▁", "Ġ", "-", "🙂", "\r\n", "\u200b"]
TEXTS = st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=60).map("".join)
PADDING = "The miller mended a fence. " * 30  # The counter's own probe sees only this.


class Forgetful:
    def remember(self, _digest, count):
        return count()


@functools.cache
def ours(name):
    return ModelTokenizer(Path(hub_tokenizer(name)), None, Forgetful())


@pytest.mark.parametrize("name", [SMOL, GPT2, T5])
@given(middle=TEXTS)
def test_any_text_has_the_count_of_the_whole(name, middle):
    text, whole = f"{PADDING}{middle}{PADDING}", reference_tokenizer(name)
    assert ours(name).count(text) == len(whole.encode(text, add_special_tokens=False))
    assert ours(name).count_prompt(Prompt.completion([text])) == len(whole.encode(text))


@pytest.mark.parametrize("name", [SMOL, GPT2, T5])
@given(first=TEXTS, last=TEXTS, limit=st.integers(1, 500))
def test_a_cut_is_that_of_the_whole_texts_ids(name, first, last, limit):
    text, whole = f"{first}{PADDING * 2}{last}", reference_tokenizer(name)
    ids, cut = whole.encode(text), cut_middle([text], ours(name), limit)
    if len(ids) > limit:
        text = whole.decode(ids[: limit // 2] + ids[-limit // 2 :], skip_special_tokens=True)
        assert cut.extra["cut"]["tokens_before"] == len(ids)
    assert cut.segments == [text]


@pytest.mark.parametrize("prefill", ["", " The code is", " They are: "])
def test_a_chat_prompt_has_the_count_of_the_ids_that_are_sent(prefill):
    prompt = Prompt.user([PADDING * 3], prefill)
    assert ours(SMOL).count_prompt(prompt) == len(encode_prompt(reference_tokenizer(SMOL), prompt))


@pytest.mark.parametrize("name", [SMOL, GPT2, T5])
def test_real_documents_have_the_count_of_the_whole(name, mirror):
    for row in json.loads((mirror / "longbench_v2/data.json").read_bytes()):
        text = row["context"][:12_000]
        whole = reference_tokenizer(name).encode(text, add_special_tokens=False)
        assert ours(name).count(text) == len(whole)


def test_a_repeated_word_is_tokenized_once():
    seen = []

    def count_each(texts):
        seen.extend(texts)
        return [len(text.split()) for text in texts]

    counter = PieceCounter(count_each, seam_characters([], []))
    assert counter.count("one two three " * 10_000) == 30_000
    assert sum(map(len, seen)) < 2000


def test_a_token_that_spans_a_space_is_not_cut_in_two():
    def count_each(texts):
        return [len(text.replace("of the", "of_the").split()) for text in texts]

    hidden = f"{PADDING}of the {PADDING}"
    declared = PieceCounter(count_each, seam_characters(["ofĠthe"], []))
    assert declared.count(hidden) == count_each([hidden])[0]
    undeclared = PieceCounter(count_each, seam_characters([], []))
    assert undeclared.count("of the " * 500) == 500


@pytest.mark.parametrize(
    ("model_type", "named"),
    [
        *PLAIN_CLASSES,
        ("phi3", "GPT2Tokenizer"),
        ("olmo2", "GPT2Tokenizer"),
        ("qwen2", "LlamaTokenizer"),
    ],
)
def test_the_stored_tokenizer_is_the_one_that_transformers_gives_the_model(
    model_type, named, tmp_path
):
    from transformers import AutoTokenizer

    folder = copy_tokenizer(SMOL, tmp_path / "model")
    named = "PreTrainedTokenizerFast" if named == "PreTrainedTokenizer" else named
    own = json.loads((folder / "tokenizer_config.json").read_text())
    (folder / "tokenizer_config.json").write_text(json.dumps({**own, "tokenizer_class": named}))
    (folder / "config.json").write_text(json.dumps({"model_type": model_type, "vocab_size": 49152}))
    store = Store(tmp_path / "store")
    files = TokenizerFiles(Pins(store).pin(str(folder)).tokenizer)
    ours, auto = (
        load_tokenizer(tokenizer_folder(files, store), None),
        AutoTokenizer.from_pretrained(folder),
    )
    assert type(ours) is type(auto)
    assert ours.backend_tokenizer.to_str() == auto.backend_tokenizer.to_str()
    assert ours.chat_template == auto.chat_template


@pytest.fixture(scope="module")
def bytewise(tmp_path_factory):
    path = tmp_path_factory.mktemp("encoding") / "ranks"
    path.write_bytes(tiktoken_file())
    return Encoding("o200k_base", path)


@given(text=st.text(max_size=80), limit=st.integers(1, 100))
def test_a_cut_keeps_the_floor_of_half_in_front_and_the_rest_behind(bytewise, text, limit):
    cut, encoded = cut_middle([text], bytewise, limit), text.encode()
    if len(encoded) <= limit:
        assert (cut.segments, cut.notes) == ([text], ())
    else:
        kept = encoded[: limit // 2] + encoded[-((limit + 1) // 2) :]
        assert cut.segments == [kept.decode(errors="replace")]
        assert cut.extra["cut"]["tokens_before"] == len(encoded)


def test_an_encoding_counts_special_tokens_as_text_and_adds_the_chat_frame(bytewise):
    assert bytewise.count("<|endoftext|>") == 13
    assert bytewise.count_draft(Prompt.user(["hello"])) == 3 + len("user") + len("hello") + 3


@pytest.mark.parametrize("content", [b"", b"<html>", b"YQ== 0\n", tiktoken_file() + b"YWI= 0\n"])
def test_a_damaged_encoding_gets_a_message(content, tmp_path):
    (tmp_path / "ranks").write_bytes(content)
    with pytest.raises(HayrickError, match="not a tiktoken file"):
        Encoding("cl100k_base", tmp_path / "ranks").count("text")
