"""The shared search knows no engine, and no engine knows another."""

import pytest

from tests.test_imports import PACKAGE, imports

ENGINES = {path.parent.name for path in PACKAGE.glob("engines/*/engine.py")}
FILES = [*PACKAGE.glob("engines/**/*.py"), *PACKAGE.glob("jobs/**/*.py")]


def test_the_engines_are_found():
    assert sorted(ENGINES) == ["afopt", "afopt_classic", "cofi"]


@pytest.mark.parametrize("engine", sorted(ENGINES))
def test_only_an_engine_itself_imports_it(engine):
    prefix = f"fimdist.engines.{engine}."
    users = {
        path.parent.name
        for path in FILES
        for name in imports(path)
        if f"{name}.".startswith(prefix)
    }
    assert users == {engine}
