"""Write small Word, Excel and PDF files."""

import io
import zipfile

import openpyxl

_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
_LINKS = (
    '<Relationships><Relationship Type="x/officeDocument" Target="word/document.xml"/>'
    "</Relationships>"
)
SCAN = None  # A page that is one picture.


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs):
    return f"<w:p>{''.join(each if each.startswith('<') else run(each) for each in runs)}</w:p>"


def word_table(*rows):
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>"


def docx(*blocks, footnote=None, links=None, **parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("_rels/.rels", _LINKS)
        body = f"<w:body>{''.join(blocks)}</w:body>"
        file.writestr("word/document.xml", f"<w:document {_WORD}>{body}</w:document>")
        targets = (f'<R Id="{key}" Target="{part}"/>' for key, part in (links or {}).items())
        file.writestr("word/_rels/document.xml.rels", f"<Rs>{''.join(targets)}</Rs>")
        for name, content in parts.items():
            file.writestr(f"word/{name}.xml", f"<w:{name} {_WORD}>{content}</w:{name}>")
        if footnote:
            note = f"<w:footnote>{paragraph(footnote)}</w:footnote>"
            file.writestr("word/footnotes.xml", f"<w:footnotes {_WORD}>{note}</w:footnotes>")
    return buffer.getvalue()


def xlsx(edit=None, **sheets):
    """A workbook with the given rows on each sheet. `edit` is given the last sheet."""
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(sheet)
    book.save(buffer)
    return buffer.getvalue()


def with_replaced(container, old, new):
    """The same zip container, with some of its XML as another program would write it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(container)) as source, zipfile.ZipFile(buffer, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    return buffer.getvalue()


def at(x, y, text, size=11):
    """The operators that draw a text at a place on a PDF's page."""
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET "


def pdf(*pages, encrypted=False, field=None):
    """Each page is SCAN, its drawing operators, or a list of lines in which "" leaves a gap."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    form = f"[{4 + 2 * len(pages)} 0 R]" if field else "[]"
    objects = [
        f"<</Type/Catalog/Pages 2 0 R/AcroForm<</Fields{form}>>>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for lines in pages:
        if lines is SCAN:
            content = "600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        elif isinstance(lines, str):
            content = lines
        else:
            shown = "".join(f"({line}) Tj T* " for line in lines)
            content = f"BT /F 11 Tf 14 TL 70 750 Td {shown}ET"
        objects += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>"
            f"/Annots{form}/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(content)}>>\nstream\n{content}\nendstream",
        ]
    objects += [f"<</Type/Annot/Subtype/Widget/T(f){field}>>"] if field else []
    key = f"<{'ab' * 32}>"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O{key}/U{key}>>" if encrypted else ""
    text, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{lock}>>\nstartxref\n{len(text)}\n"
    return f"{text}{index}{trailer}%%EOF\n".encode("cp1252")
