"""The outside ranking is a file that users bring."""

import pytest

from hayrick.core.errors import HayrickError
from hayrick.reporting.ranking import match_ranking, read_ranking


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        (tmp_path / "ranking.csv").write_bytes(content.encode(encoding))
        return read_ranking(tmp_path / "ranking.csv")

    return read


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("model,score\né,1400.5\nb,980\nc,-2.5\n", "utf-8"),
        (
            "Arena, May\r\n\r\nScore;Model;Votes\r\n1400,5; é ;3\r\n980;b;4\r\n-2,5;c;\r\n",
            "cp1252",
        ),
        ('model\tscore\né\t"1400.5"\nb\t980\n\t\nc\t-2.5\nd\tn/a', "utf-16"),
        ('model,score\né,"1,400.5"\nb,980\nc,1.5\n', "utf-8"),
        ("model;score\né;1.400,5\nb;1\u00a0200\nc;980\n", "utf-8"),
        ("model;score\né;1,400\nb;1,210\nc;1,005\n", "utf-8"),
        ("model,rank\nc,#3\né,1\nb,2\n", "utf-8-sig"),
        ("model,score\né,90%\nb,0.5\nc,7 %\n", "utf-8"),
    ],
)
def test_files_as_people_save_them_give_the_same_order(content, encoding, read):
    values = read(content, encoding).values
    assert sorted(values, key=values.get, reverse=True) == ["é", "b", "c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("model,elo\na,1\n", "which way is better"),
        ("model,score\na,1\nb,high\n", "row 3: cannot read 'high'"),
        ("model,score\na,1,5\n", "row 2: it has 3 cells"),
        ("model;score\na;980\nb;1,400\n", "row 3: cannot read '1,400'"),
        ("model;score\na;1210\nb;1,400\n", "row 3: cannot read '1,400'"),
        ("model;score\na;2,5\nb;1.5\n", "row 3: cannot read '1.5'"),
        ("model,score\na,90%\nb,85\n", "row 2: cannot read '90%'"),
        ("model,score\na,1\na,2\n", "row 3: 'a' has a second score"),
        ("model,score,score\na,1,2\n", r"could be the score .* are not\.$"),
    ],
)
def test_what_is_unclear_is_refused_with_its_row(content, message, read):
    with pytest.raises(HayrickError, match=message):
        read(content)


def test_models_match_by_label_or_name_and_the_rest_are_named(read, capsys):
    ranking = read("model,score\nA,3\norg/big,2\nc,1\n")
    names = {"a": "", "b": "Org/Big", "c": "org/big", "d": "org/small"}
    assert match_ranking(ranking, names) == {"a": 3, "b": 2, "c": 1}
    assert "does not rank d." in capsys.readouterr().err
