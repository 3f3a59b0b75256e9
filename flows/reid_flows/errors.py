"""Errors as the user reads them, on standard error."""

import sys
import traceback

# Their errors name a cause outside the program, so a traceback would add nothing.
_SELF_EXPLANATORY = ("reid_core", "botocore", "aiohttp", "distributed")


def explains_itself(error: BaseException) -> bool:
    """Whether its message is all that the user needs. Any other error is a fault of reidnet."""
    library = type(error).__module__.partition(".")[0]
    return isinstance(error, OSError) or library in _SELF_EXPLANATORY


def show(error: BaseException) -> None:
    """Print an error's message, or its traceback if the message is not enough."""
    if explains_itself(error):
        print(f"Error: {error}", file=sys.stderr)
    else:
        traceback.print_exception(error)
