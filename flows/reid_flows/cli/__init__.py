"""The ``reidnet`` command. Each command imports what it needs when it runs, so all start fast."""

import gc
import sys
from typing import Annotated

import typer

from reid_core._support.errors import InputError
from reid_flows.cli import demo, evaluating, inspecting, running, viewing

# Their errors name a cause outside the program, so a traceback would add nothing.
_SELF_EXPLANATORY = ("reid_core", "botocore", "aiohttp", "distributed")

app = typer.Typer(
    name="reidnet",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for command in (
    demo.demo,
    running.run,
    running.serve,
    inspecting.status,
    evaluating.evaluate,
    viewing.report,
    viewing.search,
    viewing.export,
    running.forget,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"reidnet {version('reidnet')}")
        raise typer.Exit


@app.callback()
def reidnet(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Say which tracklets in a camera network show the same person, with no labels and no GPU.

    \b
    Examples:
      reidnet demo
      reidnet run footage/ --store site.zarr
      reidnet report site.zarr --output report.html
    """


def main() -> None:
    # Imports make many objects that all stay, so collecting is mostly wasted, at the exit too.
    gc.set_threshold(100_000)
    try:
        app()
    except BaseException as error:
        if _interrupted(error):
            print("Interrupted. Nothing is lost: run it again to go on.", file=sys.stderr)
            sys.exit(130)
        library = type(error).__module__.partition(".")[0]
        if not isinstance(error, OSError) and library not in _SELF_EXPLANATORY:
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()


def _interrupted(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind an error; libraries turn it into errors of their own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
