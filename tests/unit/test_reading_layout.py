"""What Word, PDF, HTML and Excel show by position or by font reaches the text."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hayrick.reading import read_document
from hayrick.reading.web_page import web_page_text
from support.office import at, docx, paragraph, pdf, run, xlsx

MATH = 'xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"'


def read(content, name):
    Path("blob").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_document(Path("blob"), name)


def styled(text, properties):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def symbol(code, font="Symbol"):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<p>Before <ruby>漢<rt>kan</ruby> after.</p><p>4711.", "Before 漢 after.\n\n4711."),
        ("<p>Rent <del>900</p><p>4711.", "Rent ~~900~~\n\n4711."),
        ("Rent <del>900<p>4711.", "Rent ~~900~~\n\n~~4711.~~"),
        ("<s>900</s> 950<p hidden>No<p>Yes<li hidden>No<li>Yes", "~~900~~ 950\n\nYes\n\nYes"),
        ("10<sup>-6</sup> g, 2<sup>n + 1</sup>, 30<sup>[1]</sup>", "10^-6 g, 2^(n + 1), 30[1]"),
        ("H<sub>2</sub>O, 101<sub>2</sub>, x<sub>i</sub><sup>2</sup>", "H2O, 101_2, x_i^2"),
        ("2<sup>2<sup>n</sup></sup>, 10<sup>6</sup>5", "2^(2^n), 10^6 5"),
        ("<style>.a{vertical-align:super}</style>10<span class=a>6</span>", "10^6"),
        ("<style>.a{display:none} .b{display:block}</style><p class=a>No<p class='a b'>B", "B"),
        ("<style>@media print{p{display:none}} p:no{display:none}</style><p>Yes", "Yes"),
        ("50 <font face=Symbol>m</font>g", "50 µg"),
        ("<math><mn>1</mn> <mfrac><mn>3</mn> <mn>4</mn></mfrac></math>", "1 3/4"),
        ("<math><msqrt><msup><mi>x</mi><mn>2</mn></msup></msqrt><annotation>a", "√(x^2)"),
        ("<input type=checkbox checked>A <input type=checkbox>B", "☑ A ☐ B"),
        ("<select><option>A<option selected>B</select><input value=7>", "B 7"),
        ("<ol reversed style='list-style-type:upper-roman'><li>A<li>B", "II. A\n\nI. B"),
        ("<img alt='E = mc²'> <q>so</q>", "[E = mc²] “so”"),
        ("<table><td><p>One<p>Two<td>Three</table>", "One\n\nTwo\n\nThree"),
        ("<div>" * 3000 + "Deep", "Deep"),
    ],
    ids=lambda value: value[:30],
)
def test_html(html, text):
    assert read(html, "a.html") == text


@given(st.lists(st.sampled_from("p b sup sub s ol li table tr td pre math mfrac a div".split())))  # noqa: SIM905
@settings(derandomize=True)
def test_no_unclosed_tag_loses_or_repeats_text(tags):
    text = web_page_text("".join(f"<{tag}> w{place}w " for place, tag in enumerate(tags)))
    assert [text.count(f"w{place}w") for place in range(len(tags))] == [1] * len(tags)


def test_word_symbols():
    content = docx(
        paragraph("50 ", symbol("F06D"), "g, ", symbol("F02D"), "20 ", symbol("F0B0"), "C"),
        paragraph("12", symbol("F0B1"), "2 ", styled("W\uf0a3", '<w:rFonts w:ascii="Symbol"/>')),
        paragraph(symbol("F0FC", "Wingdings"), symbol("F052", "Wingdings 2")),
        paragraph("<w:r><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData></w:r>"),
    )
    assert read(content, "a.docx") == "50 µg, \u221220 °C\n\n12±2 Ω≤\n\n✓☑\n\n☒"


def test_word_raises_by_run_by_style_and_by_hand():
    raised = '<w:vertAlign w:val="superscript"/>'
    content = docx(
        paragraph("10", styled("-", raised), styled("6", raised), " g"),
        paragraph("10", styled("6", '<w:rStyle w:val="Up"/>')),
        paragraph("10", styled("3", '<w:position w:val="6"/>')),
        paragraph(
            "8", styled("2", '<w:vertAlign w:val="subscript"/>'), styled(" no", "<w:strike/>")
        ),
        styles=f'<w:style w:styleId="Up"><w:rPr>{raised}</w:rPr></w:style>',
    )
    assert read(content, "a.docx").split("\n\n") == ["10^-6 g", "10^6", "10^3", "8_2 ~~no~~"]


def math(tag, settings="", **parts):
    inside = (
        f"<m:{name}>{text if text.startswith('<') else f'<m:r><m:t>{text}</m:t></m:r>'}</m:{name}>"
        for name, text in parts.items()
    )
    return f"<m:{tag}><m:{tag}Pr>{settings}</m:{tag}Pr>{''.join(inside)}</m:{tag}>"


@pytest.mark.parametrize(
    ("equation", "text"),
    [
        (math("f", num="3", den="4"), "3/4"),
        ("<m:r><m:t>2</m:t></m:r>" + math("f", num="1", den="2"), "2 1/2"),
        (math("f", num="a+b", den=math("rad", deg="", e="2")), "(a+b)/(√2)"),
        (math("sSup", e="10", sup="6"), "10^6"),
        (math("sSup", e=math("d", e="1+r"), sup="n-1"), "(1+r)^(n-1)"),
        (math("nary", '<m:chr m:val="∑"/>', sub="i=1", sup="n", e="i"), "∑_(i=1)^n i"),
        (math("rad", deg="3", e="27"), "root(3, 27)"),
        (math("d", '<m:begChr m:val="|"/><m:endChr m:val="|"/>', e="x"), "|x|"),
    ],
    ids=lambda value: value[-12:],
)
def test_word_equations(equation, text):
    assert read(docx(paragraph(f"<m:oMath {MATH}>{equation}</m:oMath>")), "a.docx") == text


def test_word_notes_are_marked_and_follow_their_paragraph():
    def cite(kind, number):
        raised = '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'
        return f'<w:r>{raised}<w:{kind}Reference w:id="{number}"/></w:r>'

    def notes(kind, **texts):
        return "".join(f'<w:{kind} w:id="{n}">{paragraph(t)}</w:{kind}>' for t, n in texts.items())

    content = docx(
        paragraph("Alder pays 30", cite("footnote", 7), ". Birch pays.", cite("footnote", 2)),
        paragraph("Cedar pays.", f"<w:del>{cite('footnote', 3)}</w:del>", cite("endnote", 2)),
        footnotes=notes("footnote", Second=2, Deleted=3, First=7),
        endnotes=notes("endnote", Last=2),
    )
    assert read(content, "a.docx").split("\n\n") == [
        "Alder pays 30[^1]. Birch pays.[^2]",
        "[^1]: First",
        "[^2]: Second",
        "Cedar pays.[^i]",
        "[^i]: Last",
    ]


def test_word_headers_charts_and_diagrams_are_read_once():
    section = '<w:sectPr><w:headerReference id="h"/></w:sectPr>'
    page = f'<w:fldSimple w:instr="PAGE">{run("2")}</w:fldSimple>'
    point = '<w:{0}><w:pt idx="0"><w:v>{1}</w:v></w:pt></w:{0}>'.format
    content = docx(
        paragraph(f"<w:pPr>{section}</w:pPr>", "Rent.", '<w:chart id="c"/><w:relIds dm="d"/>'),
        section,
        links={"h": "top.xml", "c": "plot.xml", "d": "boxes.xml"},
        top=paragraph("Lease 0417\tPage ", page),
        boxes=f"<w:t>{paragraph('Board')}</w:t>",
        plot=f"<w:ser>{point('tx', 'Fee')}{point('cat', 'May')}{point('val', 40)}</w:ser>",
    )
    assert read(content, "a.docx") == "Lease 0417\n\nRent.\n\nFee | May: 40\n\nBoard"


MERGED = "Tenant | Rent | Deposit | Fee\nAlder | waived | waived | 75\nAlder | 950 | 90 | 45"


def test_merged_cells_stay_under_their_headers():
    def row(*cells, properties=""):
        pairs = (cell if isinstance(cell, tuple) else (cell, "") for cell in cells)
        inside = (f"<w:tc><w:tcPr>{how}</w:tcPr>{paragraph(text)}</w:tc>" for text, how in pairs)
        return f"<w:tr><w:trPr>{properties}</w:trPr>{''.join(inside)}</w:tr>"

    header = ["Tenant", "Rent", "Deposit", "Fee"]
    word = [
        row(*header),
        row(("Alder", '<w:vMerge w:val="restart"/>'), ("waived", '<w:gridSpan w:val="2"/>'), "75"),
        row(("", "<w:vMerge/>"), "950", "90", "45"),
        row("5", "6", properties='<w:gridBefore w:val="2"/>'),
    ]
    assert read(docx("<w:tbl>", *word, "</w:tbl>"), "a.docx") == f"{MERGED}\n|  | 5 | 6"

    page = "<table><tr><td colspan=4>Leases<tr><th>Tenant<th>Rent<th>Deposit<th>Fee"
    page += "<tr><td rowspan=2>Alder<td colspan=2>waived<td>75<tr><td>950<td>90<td>45"
    assert read(page, "a.html") == f"Leases\n{MERGED}"

    def merge(sheet):
        sheet.merge_cells("A2:A3")
        sheet.merge_cells("B2:C2")

    book = xlsx(merge, Leases=[header, ["Alder", "waived", None, 75], [None, 950, 90, 45]])
    assert read(book, "a.xlsx") == f"Leases\n\n{MERGED}"


def test_a_table_inside_a_cell_moves_no_column():
    page = "<table><tr><th>A<th>B<tr><td><table><tr><td>1<td>2<tr><td>3<td>4</table><td>5</table>"
    assert read(page, "a.html") == "A | B\n1, 2; 3, 4 | 5"


def test_pdf_raised_and_lowered_digits():
    def shifted(text, rise):
        return f"/F 7 Tf {rise} Ts ({text}) Tj /F 11 Tf 0 Ts"

    page = (
        f"BT /F 11 Tf 70 750 Td (It is 10) Tj {shifted(6, 4)} ( euros, 10) Tj {shifted(-6, 4)} "
        f"( g of H) Tj {shifted(2, -2)} (O and 30) Tj {shifted(1, 4)} ( days.) Tj ET"
    )
    assert read(pdf(page), "a.pdf") == "It is 10^6 euros, 10^-6 g of H2O and 30^1 days."


def test_pdf_headers_come_once_and_break_no_sentence():
    bodies = ["The rent is paid on the", "first day of each month to", "the landlord.", "Signed."]
    pages = [
        at(70, 770, "Alder lease") + at(70, 700, body) + at(70, 30, f"Private - Page {number + 10}")
        for number, body in enumerate(bodies)
    ]
    assert read(pdf(*pages), "a.pdf").split("\n\n") == [
        "Alder lease",
        "The rent is paid on the first day of each month to the landlord.",
        "Private",
        "Signed.",
    ]


def test_pdf_lines_that_differ_in_a_number_are_not_headers():
    pages = [[f"Invoice {1040 + n}", "", "", f"It is for flat {n}."] for n in range(4)]
    assert read(pdf(*pages), "a.pdf").count("Invoice 104") == 4


def test_a_pdf_footnote_waits_for_the_end_of_the_sentence():
    first = at(70, 700, "The fee is due") + at(70, 686, "on the") + at(70, 60, "* In euros.", 8)
    text = read(pdf(first, at(70, 700, "first day.")), "a.pdf")
    assert text == "The fee is due on the first day.\n\n* In euros."


@pytest.mark.parametrize("order", ["by row", "by column"])
def test_a_pdf_table_has_each_row_on_its_line(order):
    rows = [["Tenant", "Rent", "Fee"], ["Alder Ltd", "900", "40"], ["Birch", "", "45"]]
    rows += [["Cedar", "950", "50"], ["Elder", "975", "55"]]
    cells = [(70 + 120 * x, 700 - 14 * y, t) for y, r in enumerate(rows) for x, t in enumerate(r)]
    drawn = "".join(
        at(*cell)
        for cell in (cells if order == "by row" else sorted(cells, key=lambda cell: cell[0]))
    )
    text = read(pdf(at(70, 720, "The rents that were agreed are these.") + drawn), "a.pdf")
    assert text.split("\n")[2:] == [" | ".join(row) for row in rows]


def test_a_pdf_cell_may_wrap():
    cells = [(70, 700, "Tenant"), (200, 700, "Use"), (330, 700, "Fee"), (70, 680, "Alder and")]
    cells += [(70, 667, "Sons"), (200, 680, "Shop and"), (200, 667, "store"), (330, 680, "40")]
    text = read(pdf("".join(at(*cell) for cell in cells)), "a.pdf")
    assert text == "Tenant | Use | Fee\nAlder and Sons | Shop and store | 40"


def test_the_columns_of_a_pdf_page_are_not_a_table():
    lines = [f"this is line {number} of the article and" for number in range(24)]
    drawn = (at(70 + 250 * (n // 12), 700 - 14 * (n % 12), line) for n, line in enumerate(lines))
    assert read(pdf("".join(drawn)), "a.pdf") == " ".join(lines)


def test_what_is_typed_into_a_pdf_form_follows_its_label():
    page = at(70, 700, "Tenant:") + at(70, 650, "Signed.")
    content = pdf(page, field="/FT/Tx/V(Alder)/Rect[110 695 300 712]")
    assert read(content, "a.pdf") == "Tenant: Alder\n\nSigned."
