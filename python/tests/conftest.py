import os

import pytest

# The tests neither read nor write the user's schedule database.
os.environ["KIRSCH_CACHE"] = "off"


@pytest.fixture
def seeds():
    """seeds(n) gives n seeds, or KIRSCH_TEST_SCALE times as many, from KIRSCH_TEST_SEED."""
    first = int(os.environ.get("KIRSCH_TEST_SEED", "0"))
    scale = int(os.environ.get("KIRSCH_TEST_SCALE", "1"))
    return lambda count: range(first, first + count * scale)
