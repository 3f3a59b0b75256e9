"""Numbers, lists and users' text, as they are written in messages."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "camera"), counted(1200, "identity")
    ('1 camera', '1,200 identities')
    """
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"


def some_of(names: Sequence[str], most: int = 12, separator: str = ", ") -> str:
    """A list that stays short.

    >>> some_of(["a", "b", "c"], most=2)
    'a, b and 1 more'
    """
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + more


def printable(text: str) -> str:
    """Text without the control characters that a terminal would obey."""
    return "".join(char if char.isprintable() else "?" for char in text)
