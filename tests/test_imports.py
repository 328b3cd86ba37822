"""Imports run one way."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "fimdist"
SHARED = {"core", "options", "errors"}
# Each part may import those before it.
ORDER = ["runtime", "sources", "rules", "store", "jobs", "results", "api", "cli", "__main__"]
MAY_IMPORT = {part: {*SHARED, "engines", *ORDER[:place]} for place, part in enumerate(ORDER)}
MAY_IMPORT |= dict.fromkeys([*SHARED, "engines", "runtime"], SHARED)
MAY_IMPORT["sources"] -= {"engines"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports_of(part):
    paths = [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]
    return [name.split(".") for path in paths for name in imports(path)]


def parts_used_by(part):
    return {name[1] for name in imports_of(part) if name[0] == "fimdist" and name[1:]} - {part}


PARTS = sorted({path.stem for path in PACKAGE.iterdir()} - {"__init__", "__pycache__", "py"})


@pytest.mark.parametrize("part", PARTS)
def test_a_part_imports_only_those_below_it(part):
    assert parts_used_by(part) - {"__version__"} <= MAY_IMPORT[part]


def test_there_is_no_cycle_among_the_shared_parts():
    graph = {part: parts_used_by(part) for part in SHARED}
    assert set(TopologicalSorter(graph).static_order()) >= SHARED


def test_engines_know_nothing_of_dask_arrow_or_files():
    used = {word for name in imports_of("engines") for word in name}
    assert not used & {"dask", "distributed", "pyarrow", "arrow", "fsspec", "pathlib"}
