"""The errors that reidnet explains to its user."""


class InputError(ValueError):
    """A user's mistake. The message names the file, row or option, and the remedy."""


class StoreBusyError(RuntimeError):
    """Another writer holds the store, or has taken it over."""
