"""Making the library's errors speak of flags.

The library's messages put a Python parameter or a setting in backquotes: "`since` must be earlier
than `until`". A command's options are named as those parameters are, so each becomes its flag.
"""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

from reid_core._support.errors import InputError
from reid_flows.cli.options import OPTION_OF_SETTING


def naming_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command, so that an `InputError` names the flags that the command has."""
    flags = {name: f"--{name.replace('_', '-')}" for name in inspect.signature(command).parameters}
    flags |= {setting: flags[name] for setting, name in OPTION_OF_SETTING.items() if name in flags}

    @wraps(command)
    def call(*positional: Any, **named: Any) -> None:
        try:
            command(*positional, **named)
        except InputError as error:
            message = re.sub(r"`([\w.]+)`", lambda name: flags.get(name[1], name[0]), str(error))
            error.args = (message,)
            raise

    return call
