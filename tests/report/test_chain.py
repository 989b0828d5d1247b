"""The provenance that a score's page shows."""

from dataclasses import replace

from hayrick.core.hashing import file_digest
from hayrick.provenance.chain import chain
from hayrick.provenance.history import find_details, find_record
from support.lab import served
from support.own import save_contracts


def test_a_chain_sums_up_many_documents_and_keeps_two_tokenizers_apart(
    lab, scripted_server, word_tokenizer
):
    save_contracts(lab.root)
    declared = {"file": "questions.csv", "documents": "contracts", "depths": [0.5]}
    model = served(scripted_server(), tokenizer=word_tokenizer)
    score, _ = lab.run(
        "own/leases", model, lengths=600, questions={"leases": declared}, until="score"
    )
    stores = [lab.workspace.store]
    record = find_record(stores, score.score_id)
    details = find_details(stores, record)
    steps = {title: dict(facts) for title, facts in chain(record, details)}
    own = steps["Your files"]
    assert own["documents"] == "12 in contracts"
    assert own["own/questions/questions.csv"] == file_digest(lab.root / "questions.csv")
    assert own["further files"].startswith("3, ")
    assert (steps["Recipe"]["scorer"], steps["Recipe"]["depths"]) == ("substring", "[0.5]")

    spec = record.provenance.spec
    spec = replace(spec, length_tokenizer=replace(spec.tokenizer, sha256={"tokenizer.json": "0"}))
    steps = chain(replace(record, provenance=replace(record.provenance, spec=spec)), details)
    hashes = [dict(facts)["tokenizer.json"] for title, facts in steps if title == "Tokenizer"]
    assert hashes == [spec.tokenizer.sha256["tokenizer.json"], "0"]
