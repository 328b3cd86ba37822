"""Hypothesis strategies for small databases and queries."""

from hypothesis import strategies as st

TARGETS = ("all", "closed", "maximal")


@st.composite
def databases(draw):
    """Sparse or dense baskets of integers, some of them repeated."""
    items = st.integers(0, draw(st.sampled_from([3, 7, 20])))
    baskets = draw(st.lists(st.lists(items, max_size=8, unique=True), min_size=1, max_size=25))
    return baskets + draw(st.lists(st.sampled_from(baskets), max_size=6))


@st.composite
def length_limits(draw):
    least = draw(st.sampled_from([1, 1, 1, 2, 3, 4, 6]))
    most = draw(st.sampled_from([None, None, least, least + 1, least + 2]))
    return {"min_length": least, "max_length": most}
