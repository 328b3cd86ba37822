"""The process around the commands: signals, error messages and the exit status."""

import atexit
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import click

from fimdist.cli.display import debugging, is_closed_pipe, say
from fimdist.cli.flags import as_flags, in_flags
from fimdist.cli.program import program
from fimdist.errors import AmbiguousInput, FimdistError, FimdistWarning, InputError, OptionError
from fimdist.runtime.memory.allocators import own_the_process

DONE, FAILED, WRONG_CALL, INTERRUPTED = 0, 1, 2, 130

# Importing Numba makes about this many lasting objects; collecting among them only takes time.
COLLECT_EVERY = 500_000
LIBRARY_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",  # NumPy would start threads that nothing uses.
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # Arrow's own pool keeps what each thread has freed.
}


def main() -> NoReturn:
    gc.set_threshold(COLLECT_EVERY)
    for name, value in LIBRARY_SETTINGS.items():
        os.environ.setdefault(name, value)
    own_the_process()
    for stream in (sys.stdout, sys.stderr):
        # A pipe on Windows has a legacy code page, which holds few of the world's letters.
        if isinstance(stream, io.TextIOWrapper):
            is_chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if is_chosen else "utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = None

    @atexit.register  # before the libraries' handlers, so that it runs after them
    def skip_teardown() -> None:
        """Taking Numba and LLVM apart would add a tenth to a small run."""
        if status == DONE:
            os._exit(DONE)

    status = run(sys.argv[1:])
    if status == INTERRUPTED:
        os._exit(status)  # A normal exit would wait for a thread that is compiling.
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        with _warnings_as_remarks(), program.make_context("fimdist", list(arguments)) as context:
            program.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as early:
        return early.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except KeyboardInterrupt as interrupt:
        resumes = "A run with a folder as --out goes on when it is started again."
        say(f"Interrupted. {_notes(interrupt) or resumes}")
        return INTERRUPTED
    except Exception as error:
        if is_closed_pipe(error):
            # The reader has all it wants, as with `| head`. Python flushes once more when it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return DONE
        if debugging():
            raise
        say(f"Error: {_explain(error)} {_notes(error)}".rstrip())
        return WRONG_CALL if isinstance(error, OptionError | InputError) else FAILED
    return DONE


@contextmanager
def _warnings_as_remarks() -> Iterator[None]:
    """Print each of our own warnings once, as a plain line that speaks of flags."""
    show_other, shown = warnings.showwarning, set()

    def show(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if category is not FimdistWarning:
            show_other(message, category, *where, **more)
        elif str(message) not in shown:
            shown.add(str(message))
            say(in_flags(str(message)))

    with warnings.catch_warnings(action="always", category=FimdistWarning):
        warnings.showwarning = show
        yield


def _notes(error: BaseException) -> str:
    return " ".join(getattr(error, "__notes__", ()))


def _explain(error: Exception) -> str:
    if isinstance(error, AmbiguousInput):
        return in_flags(error.doubt) + error.offers(as_flags)
    if isinstance(error, FimdistError):
        return in_flags(str(error))
    if isinstance(error, OSError):
        return str(error)
    return f"{type(error).__name__}: {error} (set FIMDIST_TRACEBACK=1 to see where)"
