"""The ``reidnet`` command. Each command imports what it needs when it runs, so all start fast."""

import sys
from typing import Annotated

import typer

from reid_core.errors import InputError
from reid_flows.cli import demo, inspecting, running, viewing

_INTERRUPTED = 130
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
    inspecting.evaluate,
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
    try:
        app()
    except Exception as error:
        library = type(error).__module__.partition(".")[0]
        if not isinstance(error, OSError) and library not in _SELF_EXPLANATORY:
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemExit as ending:
        if ending.code == _INTERRUPTED:
            print("Interrupted. A new run resumes from the finished work.", file=sys.stderr)
        raise
