import pytest


@pytest.fixture(scope="session")
def halves(data):
    """The first 4,917 baskets of groceries, and the others."""
    lines = (data / "wild" / "groceries.csv").read_text().splitlines()
    baskets = [[item.strip() for item in line.split(",")] for line in lines]
    return baskets[:4917], baskets[4917:]
