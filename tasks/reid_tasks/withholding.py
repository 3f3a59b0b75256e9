"""Keeping errors' messages from Prefect, whose server may be another company's.

Prefect records the message and the causes of any error that leaves a task or a flow. Those can
quote a cell, a camera's name or a label, whether reidnet wrote them or a library did. So an error
crosses Prefect inside a `WithheldError`, which says only what kind it is.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from reid_core._support.errors import FetchError, InputError, StoreBusyError

T = TypeVar("T")
WHERE_TO_LOOK = "The details are on the standard error of the process that ran the flow."


class WithheldError(Exception):
    """What Prefect is told in place of ``error``."""

    error: Exception


@contextmanager
def withholding() -> Iterator[None]:
    """Wrap the whole body of every Prefect task and flow in this."""
    try:
        yield
    except Exception as error:
        withheld = WithheldError(f"{_kind(error)} {WHERE_TO_LOOK}")
        withheld.error = error
        raise withheld from None


def revealing(call: Callable[[], T]) -> T:
    """Call a task or a flow, and raise any error that it withheld."""
    try:
        return call()
    except WithheldError as withheld:
        error = withheld.error
    raise error  # Outside the handler, so that it keeps its own context.


def _kind(error: Exception) -> str:
    match error:
        case InputError():
            return "There is a mistake in the input or the options."
        case StoreBusyError():
            return "Another run is writing to the store."
        case FetchError():
            return "An input could not be fetched."
        case OSError(errno=int(number)):
            return f"{os.strerror(number)}."
        case _:
            return f"The run failed with {type(error).__name__}."
