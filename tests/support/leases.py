"""Twelve short leases, and a scripted model that drafts questions on them."""

import re

from hayrick.reading import each_question
from support.drafter import lines, passages_in
from support.own import contracts, reader

MODEL = "openai:test-model"
LONG_TEXTS, (_, *ROWS) = contracts()
NUMBERS = {document.title(): answer for _, answer, document in ROWS}
ASKED, FACT = "What is the account number of {} Ltd?", "The account number of {} Ltd is {}."
TEXTS = {
    firm.lower(): f"Lease with {firm} Ltd\n\n{FACT.format(firm, number)}"
    for firm, number in NUMBERS.items()
}


def sound(firm):
    return lines(ASKED.format(firm), NUMBERS[firm], FACT.format(firm, NUMBERS[firm]))


def script(drafts=None, answer=lambda call: None):
    """Gives the listed drafts on their firms' leases, sound ones elsewhere, and reads well."""

    def reply(call):
        if passages_in(call.prompt):
            firm = re.search(r"Lease with (\w+)", call.prompt)[1]
            return (drafts or {}).get(firm) or sound(firm)
        readable = "What is the " in call.prompt.rpartition("Question: ")[2]
        return answer(call) or (reader()(call) if readable else "NONE")

    return reply


def save(folder, texts):
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / f"{name}.txt").write_text(text)


def fates(result, firm, kind="single fact"):
    own = (it for it in result["drafts"] if it["document"] == f"{firm.lower()}.txt")
    return [it["dropped"] for it in own if it["kind"] == kind]


def written(path):
    return list(each_question(path, path.name))
