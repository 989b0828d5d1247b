import contextlib
import random
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hayrick import HayrickError
from hayrick.reading import document_finder, document_paths, limits, read_document
from hayrick.reading.encoding import clean, decode
from hayrick.reading.web_page import web_page_text
from support.office import SCAN, docx, paragraph, pdf, run, word_table, xlsx

TEXT = "Lease of the café\n\nZoë Müller pays €1,250 a month. It\u2019s due on the first."
WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


def read(content, name, encoding=None):
    Path("blob").write_bytes(content)
    return read_document(Path("blob"), name, encoding)


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(encoding) for encoding in ["utf-8", "cp1252", *WIDE]),
        *(f"\ufeff{TEXT}".encode(encoding) for encoding in ["utf-8", *WIDE]),
        *(TEXT.replace("\n", end).encode() for end in ["\r\n", "\r", " \t\n", "\n\n", "\r\r\n"]),
        unicodedata.normalize("NFD", TEXT).encode(),
        TEXT.replace(" a ", "\xa0a\u200b ").replace("month", "mon\xadth").encode(),
        f"\n\x1b[32m{TEXT}\x1b[0m\n\n\x1a".encode(),
    ],
    ids=lambda content: content[:6].hex(),
)
def test_text_reads_the_same_however_it_is_saved(content):
    assert read(content, "Lease.TXT") == TEXT


@pytest.mark.parametrize("encoding", WIDE)
@pytest.mark.parametrize("text", ["契約書は一通とする。\n東京", "Договор аренды"])
def test_other_scripts_need_no_byte_order_mark(text, encoding):
    assert read(text.encode(encoding), "a.md") == text


@given(st.text(st.characters(categories=["L", "N", "P", "Zs"])), st.sampled_from(["utf-8", *WIDE]))
def test_marked_unicode_round_trips_and_cleaning_is_final(text, encoding):
    assert decode(f"\ufeff{text}".encode(encoding), "a.txt") == text
    assert clean(clean(text)) == clean(text)


@pytest.mark.parametrize(
    "text",
    [
        "£5, ½ cup at 5 °C, 50 µg/m³ – “§ 3”… © Acme™",
        "Søren Ærø og Åsa Öberg",
        "A informação é de São João, ¿quién? Nº 1ª",
        "«\xa0À Paris, où l\u2019été est très chaud\xa0», déjà créée",
        "Die Größe der Straße, äußerst übel. Päätös hääyö",
        "It\u2019s “É” • Œuvre",
    ],
)
def test_western_text_is_not_refused(text):
    line = f"Who signed the lease? {text}"
    assert read(line.encode("cp1252"), "a.txt") == line.replace("\xa0", " ")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("契約書は東京で署名されました。", "shift_jis"),
        ("契約書は東京で", "iso2022_jp"),
        ("北京", "gbk"),
        ("서울", "euc_kr"),
        ("Договор подписан в Москве", "cp1251"),
        ("Kto podpisał umowę najmu? Właściciel", "cp1250"),
    ],
)
def test_other_code_pages_are_detected(text, encoding):
    text = f"Who signed the lease?\n{text}"
    assert read(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Kučera in Plzeň, 12,000 Kč", "windows-1250"),
        ("La città è più grande", "cp1252"),
        ("東京", "shift_jis"),
        ("да", "cp1251"),
        ("Αθήνα", "cp1253"),
        ("it\u2019s a café", "mac_roman"),
        ("Müller", "cp850"),
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.html"])
def test_the_encoding_setting_decides_for_files_that_are_not_unicode(text, encoding, name):
    text = f"BMW signed the lease. {text}"
    for saved in (encoding, "utf-8", "utf-16"):
        assert read(text.encode(saved), name, encoding) == text


@pytest.mark.parametrize("word", ["BMW", "MZ", "ID3", "OTTO"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_word_is_not_taken_for_a_file_signature(word, encoding):
    assert read(f"{word} {TEXT}".encode(encoding), "NOTES") == f"{word} {TEXT}"


def test_an_accent_is_found_however_late_it_comes():
    text = "The rent is due.\n" * 50_000 + TEXT
    assert read(text.encode(), "a.txt") == read(text.encode("cp1252"), "a.txt") == text


def test_html_gives_what_a_browser_shows():
    page = """<html><head><title>Tab</title><style>p {}</style><script>"<p>"</script></head>
    <h1>The   lease</h1><p>Zo&euml; <b>pays</b>
    rent.<br>Monthly<del> in gold</del>.<div hidden><div>No</div>No</div><!-- No -->
    <table><tr><th>Year<th>Rent<tr><td><p>2024</p><td>007</table><ul><li>One<li>Two</ul>
    <pre>a\n  b</pre>"""
    assert read(page.encode(), "a.html") == (
        "The lease\n\nZoë pays rent.\nMonthly.\n\nYear | Rent\n2024 | 007\n\nOne\n\nTwo\n\na\n  b"
    )


@pytest.mark.parametrize(
    ("declared", "saved", "text"),
    [
        ("windows-1251", "cp1251", "Договор"),
        ("Shift_JIS", "cp932", "東京①"),
        ("iso-8859-1", "cp1252", "“café”"),
        ("iso-8859-1", "utf-8", "café"),
        ("utf-8", "utf-16", "café"),
        ("nonsense", "cp1252", "café"),
    ],
)
def test_html_in_its_declared_encoding(declared, saved, text):
    assert read(f'<meta charset="{declared}"><p>{text}'.encode(saved), "a.htm") == text


def test_word_reads_in_order_with_changes_accepted():
    content = docx(
        paragraph(
            "Notice is ",
            "<w:del><w:r><w:delText>30</w:delText></w:r></w:del>",
            f"<w:ins>{run('60')}</w:ins>",
            f"<w:moveFrom>{run(' weeks')}</w:moveFrom>",
            "<w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>",
            f"<w:fldSimple>{run(' days.')}</w:fldSimple>",
        ),
        word_table(["Year", "Rent"], ["2024", "007"]),
        paragraph("<w:pPr><w:rPr><w:del/></w:rPr></w:pPr>", "Signed "),
        paragraph("here."),
        footnote="A note.",
    )
    assert read(content, "a.docx") == (
        "Notice is 60 days.\n\nYear | Rent\n2024 | 007\n\nSigned here.\n\nA note."
    )


def test_pdf_lines_are_joined_into_paragraphs():
    first = [
        "Termination",
        "",
        "Either side may give written notice of its termi-",
        "nation to the other side, or to any named third-",
        "party agent.",
        "The rent of the café is paid on the first day of",
        "each month by transfer to the account that the",
        "",
        "1",
    ]
    assert read(pdf(first, ["landlord names.", "", "Page 2 of 2"]), "a.pdf").split("\n\n") == [
        "Termination",
        "Either side may give written notice of its termination to the other side, or to any "
        "named third-party agent.",
        "The rent of the café is paid on the first day of each month by transfer to the account "
        "that the landlord names.",
    ]


def test_one_picture_among_many_pages_is_named_and_passed_over(capsys):
    assert read(pdf(SCAN, *[["Text."]] * 11), "a.pdf").count("Text.") == 11
    assert "a.pdf has a picture and no text on page 1 of 12" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", pdf(SCAN, SCAN), "is scanned"),
        ("a.pdf", pdf(["Text."], SCAN), "is partly scanned: there is no text on page 2 of 2"),
        ("a.pdf", pdf(["Text."], encrypted=True), "is encrypted"),
        ("a.pdf", pdf([]), "has no text"),
        ("a.pdf", b"<html>", "is damaged"),
        ("a.doc", b"", "is in the format of Word 97"),
        ("a.docx", b"\xd0\xcf\x11\xe0", "is protected by a password"),
        ("a.docx", b"", "is damaged"),
        ("a.docx", xlsx(Sheet=[[1]]), "is damaged or is not a Word file"),
        ("a.docx", docx("<w:sdt>" * 200, "</w:sdt>" * 200), "is nested over the limit"),
        ("a.txt", random.Random(0).randbytes(3000), "is damaged or is not a text file"),
        ("a.txt", b"{\\rtf1 text}", "is RTF"),
        ("a.html", b"<table><td colspan=999 rowspan=0>" + b"x" * 200_000 + b"<td>", "has a table"),
        ("a.docx", docx("<w:altChunk/>"), "holds another file"),
        ("a.png", b"", "is not in a format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_the_cause(name, content, cause):
    with pytest.raises(HayrickError, match=f"{name} {cause}"):
        read(content, name)


@pytest.mark.parametrize(
    ("limit", "name", "content"),
    [
        ("MAX_FILE_BYTES", "a.pdf", pdf(["Text."])),
        ("MAX_TEXT_BYTES", "a.txt", b"Text."),
        ("MAX_UNPACKED_BYTES", "a.docx", docx(paragraph("Text."))),
        ("MAX_PAGES", "a.pdf", pdf(["One."], ["Two."])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits(limit, name, content, monkeypatch):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(HayrickError, match="over the limit"):
        read(content, name)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.docx", docx(paragraph(TEXT))), ("a.pdf", pdf(["Text."])), ("a.html", b"<p>a<![x]>&#1;")],
    ids=["docx", "pdf", "html"],
)
def test_a_damaged_file_gives_clean_text_or_a_refusal(name, content):
    rng = random.Random(0)
    for _ in range(150):
        damaged = bytearray(content)
        damaged[rng.randrange(len(content))] = rng.randrange(256)
        with contextlib.suppress(HayrickError):
            text = read(bytes(damaged), name)
            assert text == clean(text)


def test_a_folder_is_listed_without_litter_or_loops(tmp_path, capsys):
    folder, decomposed = tmp_path / "docs", unicodedata.normalize("NFD", "sub/é.md")
    litter = [".DS_Store", "Thumbs.db", "~$b.docx", "__MACOSX/b.txt", ".git/a.txt"]
    for name in ["b.PDF", decomposed, "old.doc", "logo.png", "../outside.txt", *litter]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("text")
    (folder / "sub/loop").symlink_to(folder)
    (folder / "sub/up").symlink_to(tmp_path)
    (folder / "alias").symlink_to(folder / "sub")
    assert list(document_paths(folder)) == ["b.PDF", "sub/é.md"]
    (warning,) = capsys.readouterr().err.splitlines()
    assert warning.endswith(": logo.png, old.doc.")
    assert document_paths(folder)["sub/é.md"].read_text() == "text"


def test_code_and_text_with_no_suffix_are_documents(tmp_path, capsys):
    texts = {
        "LICENSE": "Zoë grants it.",
        "guide.rst": "Guide\n=====\n\nAlder listens on 8417.",
        "keys.md": "A key starts with -----BEGIN PRIVATE KEY-----.",
        "settings.json": '{"port": 8417}',
        "src/app.py": "def port():\n    return 8417",
    }
    others = {
        "questions.csv": "question,answer",
        "id_rsa": "-----BEGIN PRIVATE KEY-----",
        "key.txt": "\ufeff-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaA==",
        "dvc.yaml": "cmd: python -m hayrick.stages.resolve",
        "hayrick.lock": "{}",
        "program": "\x7fELF\0\0\0",
        "letter.rtf": "{\\rtf1 a}",
        "src/__init__.py": "",
        "node_modules/a.js": "let a",
    }
    folder = tmp_path / "code"
    for name, text in (texts | others).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    paths = document_paths(folder, [folder / "questions.csv"])
    assert {name: read_document(path, name) for name, path in paths.items()} == texts
    assert capsys.readouterr().err.endswith(": id_rsa, key.txt, letter.rtf, program.\n")
    assert list(map(document_finder(texts), ["guide", "App.py"])) == ["guide.rst", "src/app.py"]


def test_a_folder_with_no_document_is_refused(tmp_path):
    (tmp_path / "old.doc").touch()
    with pytest.raises(HayrickError, match=r"holds no document, only old\.doc"):
        document_paths(tmp_path)


NAMES = ["2023/lease.pdf", "2024/lease.pdf", "Café deed.docx", "a.md", "a.txt", "v1.2.md", "v1.md"]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("a.md", "a.md"),
        ("A.TXT", "a.txt"),
        ("cafe\u0301 deed", "Café deed.docx"),
        ("Caf%C3%A9%20deed.pdf", "Café deed.docx"),
        ("C:\\Users\\me\\2024\\Lease.pdf", "2024/lease.pdf"),
        ("./2023/lease", "2023/lease.pdf"),
        ("v1.2", "v1.2.md"),
    ],
)
def test_a_document_is_found_as_people_name_it(written, name):
    assert document_finder(NAMES)(written) == name


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("lease.pdf", "could be 2023/lease.pdf, 2024/lease.pdf"),
        ("a", "could be a.md, a.txt"),
        ("2025/lease.pdf", "no document"),
        ("cafe ded", "Did you mean 'Café deed.docx'"),
    ],
)
def test_a_doubtful_name_is_refused(written, message):
    with pytest.raises(HayrickError, match=message):
        document_finder(NAMES)(written)


def test_words_automatic_numbers_are_written_out():
    def level(at, style, text, more=""):
        return (
            f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>{more}'
            f'<w:lvlText w:val="{text}"/></w:lvl>'
        )

    def clause(text, at, listed=1, more=""):
        numbers = f'<w:numPr><w:ilvl w:val="{at}"/><w:numId w:val="{listed}"/></w:numPr>'
        return paragraph(f"<w:pPr>{numbers}{more}</w:pPr>", text)

    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{level(0, "upperRoman", "Article %1")}'
        f"{level(1, 'decimalZero', '%1.%2', '<w:isLgl/>')}{level(2, 'lowerLetter', '(%3)')}"
        f"{level(3, 'bullet', 'o')}</w:abstractNum>"
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
        '<w:num w:numId="2"><w:abstractNumId w:val="0"/>'
        '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num>'
    )
    styles = (
        '<w:style w:styleId="Top"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
        '<w:style w:styleId="Own"><w:basedOn w:val="Top"/></w:style>'
    )
    heading = paragraph('<w:pPr><w:pStyle w:val="Own"/></w:pPr>', "H")
    deleted = clause("<w:del/>", 1, more="<w:rPr><w:del/></w:rPr>")
    blocks = [heading, clause("A", 1), clause("B", 2), clause("C", 2), clause("D", 3), deleted]
    blocks += [clause("E", 1), clause("F", 2), clause("G", 0, 0), heading, clause("J", 1)]
    blocks += [clause("K", 0, 2), clause("L", 0, 2)]
    text = read(docx(*blocks, numbering=numbering, styles=styles), "a.docx")
    assert text.replace("\n\n", ", ") == (
        "Article I H, 1.01 A, (a) B, (b) C, D, 1.02 E, (a) F, G, Article II H, 2.01 J, "
        "Article IX K, Article X L"
    )


def test_an_ordered_list_keeps_its_numbers():
    page = b"<ol start=3><li>A<ol type=a><li>B<li> <p>C</ol><li>D<ul><li>E</ul><li value=9>F</ol>"
    assert read(page, "a.html").replace("\n\n", ", ") == "3. A, a. B, b. C, 4. D, E, 9. F"


def test_a_raised_digit_does_not_join_a_number():
    def raised(text):
        return f'<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>{text}</w:t></w:r>'

    word = docx(paragraph("30", raised(1), " on the 4", raised("th")))
    page = b"30<sup><a href=#n>1</a></sup> on the 4<sup>th</sup>"
    assert read(word, "a.docx") == read(page, "a.html") == "30^1 on the 4th"


@pytest.mark.parametrize(
    ("style", "body", "shown"),
    [
        (".tab.on{display:block}.tab{display:none}", '<p class="tab on">a<p class=tab>b', "a"),
        (
            r".hidden{display:none}@media (min-width:768px){.md\:block{display:block}}",
            '<p class="hidden md:block">a<p class=hidden>b',
            "a",
        ),
        ("@media print{p{display:none}}", '<p>a<p style="visibility:hidden">b', "a"),
        ("div{display:flex}", "<div><span>12</span><span>34</span></div>", "12 34"),
        ("", "log<sub>2</sub>8 of H<sub>2</sub>O", "log_2 8 of H2O"),
    ],
)
def test_styles_apply_as_on_a_wide_screen(style, body, shown):
    assert web_page_text(f"<style>{style}</style><body>{body}").strip() == shown
