"""From the flags that commands share to the library's arguments."""

import logging
from collections.abc import Callable
from typing import Any

import click

import fimdist
from fimdist.cli import display
from fimdist.cli.flags import HOW, INPUT, OUT
from fimdist.errors import OptionError, RunError

SOURCES = click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
RESULT = click.argument("result")


def read_sources(flags: dict[str, Any]) -> Any:
    sources = flags["sources"]
    return fimdist.read(sources[0] if len(sources) == 1 else list(sources), **INPUT.given(flags))


def how_to_run(flags: dict[str, Any]) -> dict[str, Any]:
    how = HOW.given(flags) | {"whole_process": True}
    if flags["client"]:
        how["client"] = click.get_current_context().with_resource(_connect(flags["client"]))
    return how


def _connect(address: str) -> Any:
    from distributed import Client

    if not display.debugging():
        # Dask logs tracebacks when its scheduler dies; our own error says what happened.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, set_as_default=False)  # Or one that fails to connect stays active.
    except ValueError as error:
        raise OptionError(f"--scheduler takes an address like tcp://HOST:8786: {error}") from None
    except OSError as error:
        raise RunError(
            f"no Dask scheduler answers; start one, or correct the address: {error}"
        ) from None


def destination(flags: dict[str, Any]) -> dict[str, Any]:
    if flags["json"] and flags["out"] == "-":
        raise OptionError("--json and --out - both need standard output; give --out a path")
    return OUT.given(flags)


def workbook_order(flags: dict[str, Any]) -> str | None:
    """The column by which to rank the rows of `--out`, which only a workbook can do."""
    if not (flags["by"] and flags["out"]):
        return None
    if not flags["out"].lower().endswith(".xlsx"):
        display.say(f"--by can rank an .xlsx workbook, but {flags['out']} will have no order.")
        return None
    return flags["by"]


def made_at_out(make: Callable[..., Any], flags: dict[str, Any], by: str | None) -> Any:
    """The result that `make` gives, which is also put at `--out`; in a workbook, ranked `by`."""
    where = destination(flags)
    if by is None:
        return make(**where)
    result = make()
    result.write(**where, by=by)
    return result
