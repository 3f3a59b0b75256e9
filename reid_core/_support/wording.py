"""Numbers, lists and users' text, as they are written in messages."""

from collections.abc import Mapping, Sequence

_UNITS = (("days", 86_400, 172_800), ("h", 3600, 3600), ("min", 60, 120))
"""Each unit of time, its seconds, and the fewest seconds that are given in it."""


def counted(number: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "camera"), counted(1200, "identity")
    ('1 camera', '1,200 identities')
    """
    regular = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    plural = "people" if noun == "person" else regular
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


def duration(seconds: float) -> str:
    """A length of time in the unit that suits it.

    >>> duration(42.2), duration(-150), duration(7200)
    ('42 s', '-2.5 min', '2 h')
    """
    for unit, size, least in _UNITS:
        if abs(seconds) >= least:
            amount = seconds / size
            return f"{round(amount, 1 if abs(amount) < 10 else 0):g} {unit}"
    return f"{round(seconds)} s"


def head_count_in_words(count: Mapping[str, int]) -> str:
    """A `tracklets.people.head_count` as a phrase.

    >>> count = dict(people=9, fewest_people=8, most_people=11, glimpses=1, ignored=2)
    >>> head_count_in_words(count)
    '9 people (8 to 11), 1 glimpse, 2 ignored'
    """
    words = counted(count["people"], "person")
    if count["fewest_people"] != count["most_people"]:
        words += f" ({count['fewest_people']:,} to {count['most_people']:,})"
    if count["glimpses"]:
        words += f", {counted(count['glimpses'], 'glimpse')}"
    if count["ignored"]:
        words += f", {count['ignored']:,} ignored"
    return words
