import codecs
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hayrick.core import console
from hayrick.core.lengths import MAX_LENGTH, parse_length, show_length
from hayrick.core.text import (
    count_words,
    decode_saved,
    estimate_tokens,
    fill,
    fill_format,
    well_formed,
)


@pytest.mark.parametrize(
    "written", [131072, "131072", "128k", "128K", " 128 k", "131,072", "0.125m"]
)
def test_spellings_of_one_length(written):
    assert parse_length(written) == 131072


@pytest.mark.parametrize(
    "written", [0, -5, "", "k", "8.000", "1e3", "0.3k", True, "99999m", "1,23"]
)
def test_what_is_not_a_length(written):
    with pytest.raises(ValueError, match=r"length|limit"):
        parse_length(written)


@given(st.integers(1, MAX_LENGTH))
def test_a_shown_length_reads_back(length):
    assert parse_length(show_length(length)) == length


@given(st.text(), st.text())
def test_filling_never_reads_the_data_as_a_template(first, second):
    first += "{b}"
    assert (
        "".join(fill("<{a}|{b}>{other}", {"a": [first], "b": second}))
        == f"<{first}|{second}>{{other}}"
    )


@given(st.text(), st.text())
def test_a_format_template_is_filled_as_python_fills_it(first, second):
    template = "{{a}} {a}|{}|{b[0]}"
    segments = fill_format(template, {"a": [first, "{}"], "b": second}, [second])
    assert "".join(segments) == template.format(second, a=first + "{}", b=[second])


@pytest.mark.parametrize("template", ["{other}", "{}", "{a"])
def test_a_format_template_that_does_not_suit_is_refused(template):
    with pytest.raises(ValueError, match=r"no field|expected"):
        fill_format(template, {"a": "text"})


@given(st.text(st.characters(codec="utf-8")))
def test_the_estimate_is_at_least_the_words(text):
    assert estimate_tokens(text) >= len(text.split())


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_saved_files_decode_alike(encoding):
    assert decode_saved("tasks: café €".encode(encoding)) == "tasks: café €"


def test_a_broken_utf16_file_is_not_guessed_at():
    with pytest.raises(UnicodeDecodeError):
        decode_saved(codecs.BOM_UTF16_LE + b"a")


def test_half_a_surrogate_pair_is_replaced():
    assert well_formed("a\ud83db") == "a\ufffdb"


def test_control_characters_cannot_reach_the_terminal():
    assert console.printable("a\x1b[2J\rb\n") == "a\\x1b[2J\\rb\n"


def test_a_long_text_has_as_many_words_as_split_finds_whatever_its_characters():
    text = "x".join(map(chr, range(sys.maxunicode + 1)))
    assert count_words(text) == len(text.split())


@given(st.text("a é\n\x1c\x85\xa0\u2003\u2019\u3000", min_size=1))
def test_a_long_text_may_start_and_end_with_anything(piece):
    text = piece * (100_000 // len(piece))
    assert count_words(text) == len(text.split())
