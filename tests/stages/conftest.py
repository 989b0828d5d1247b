import pytest

from support.forked import ForkedLab


@pytest.fixture
def lab(lab):
    """Its commands are forked. The tests in end_to_end/ start new processes."""
    return ForkedLab(lab.root, init=False)
