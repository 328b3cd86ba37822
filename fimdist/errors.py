"""The errors that fimdist raises. Each message gives the cause and the mend."""


class FimdistError(Exception):
    """The base of all of fimdist's own errors."""


class OptionError(FimdistError, ValueError):
    """A wrong call: an option is missing, out of range or at odds with another."""


class InputError(FimdistError, ValueError):
    """Input that is missing, malformed, ambiguous or past a stated limit."""


class RunError(FimdistError, RuntimeError):
    """A failure while running, such as a full disk or too many itemsets."""


class MissingExtra(OptionError, ImportError):
    """A call that needs a package which is not installed."""
