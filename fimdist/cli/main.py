"""The process around the commands: signals, error messages and the exit status."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from fimdist.cli.commands import program
from fimdist.cli.display import debugging, say
from fimdist.cli.flags import in_flags
from fimdist.errors import FimdistError, InputError, OptionError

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
        with program.make_context("fimdist", list(arguments)) as context:
            program.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as early:
        return early.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except KeyboardInterrupt:
        say("Interrupted. A run with a folder as --out goes on when it is started again.")
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has all it wants, as with `| head`. Python flushes once more when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if debugging():
            raise
        say(f"Error: {_explain(error)}")
        return WRONG_CALL if isinstance(error, OptionError | InputError) else FAILED
    return DONE


def _explain(error: Exception) -> str:
    if isinstance(error, FimdistError):
        return in_flags(str(error))
    if isinstance(error, OSError):
        return str(error)
    return f"{type(error).__name__}: {error} (set FIMDIST_TRACEBACK=1 to see where)"
