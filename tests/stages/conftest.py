import pytest

import hayrick
from support.forked import ForkedLab
from support.lab import served
from support.leases import MODEL, TEXTS, save, script


@pytest.fixture
def lab(lab):
    """Its commands are forked. The tests in end_to_end/ start new processes."""
    return ForkedLab(lab.root, init=False)


@pytest.fixture
def draft(lab, scripted_server, monkeypatch):
    """Drafts questions on twelve leases of one passage each."""
    monkeypatch.chdir(lab.root)
    save(lab.root / "leases", TEXTS)

    def run(output="questions.csv", count=12, **settings):
        return hayrick.questions("leases", output=output, model=MODEL, count=count, **settings)

    run.server = scripted_server(script())
    lab.configure("starter", served(run.server, retries=0))
    return run
