"""The errors that fimdist raises. Each says what is wrong and how to fix it."""


class FimdistError(Exception):
    """The base of all of fimdist's own errors."""


class OptionError(FimdistError, ValueError):
    """A wrong call: an option is missing, out of range or at odds with another."""


class InputError(FimdistError, ValueError):
    """Input that is missing, malformed, ambiguous or past a stated limit."""


class RunError(FimdistError, RuntimeError):
    """A failure while running, such as a full disk or too many itemsets."""


class TooLarge(RunError):
    """A result past `max_itemsets` or the disk. Its run keeps no work to resume."""


class MissingExtra(OptionError, ImportError):
    """A call that needs a package which is not installed."""


class FimdistWarning(UserWarning):
    """A remark on the input or the call, such as an item that may be misspelt."""
