"""Checking the arguments of the public API against their annotations."""

import inspect
import reprlib
from collections.abc import Callable
from functools import wraps
from typing import Annotated, ParamSpec, TypeAlias, TypeVar, get_origin

from pydantic import Field, TypeAdapter, ValidationError

from reid_core._support.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")

Count: TypeAlias = Annotated[int, Field(ge=0)]
PositiveCount: TypeAlias = Annotated[int, Field(ge=1)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
Size: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Convert each argument that has an `Annotated` type to it, or raise an `InputError`.

    >>> @checked
    ... def best(top: PositiveCount): return top
    >>> best(2.0)
    2
    >>> best(0)
    Traceback (most recent call last):
    reid_core._support.errors.InputError: `top` should be greater than or equal to 1, not 0.
    """
    signature = inspect.signature(function)
    adapters = {
        name: TypeAdapter(parameter.annotation)
        for name, parameter in signature.parameters.items()
        if get_origin(parameter.annotation) is Annotated
    }

    @wraps(function)
    def call(*positional: P.args, **named: P.kwargs) -> T:
        bound = signature.bind(*positional, **named)
        for name, value in bound.arguments.items():
            if name in adapters:
                try:
                    bound.arguments[name] = adapters[name].validate_python(value)
                except ValidationError as error:
                    demand = error.errors()[0]["msg"].removeprefix("Input ")
                    raise InputError(f"`{name}` {demand}, not {reprlib.repr(value)}.") from None
        return function(*bound.args, **bound.kwargs)

    return call
