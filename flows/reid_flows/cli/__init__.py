"""The ``reidnet`` command. Each command imports what it needs when it runs, so all start fast."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from reid_core._support.errors import InputError
from reid_flows import errors
from reid_flows.cli import demo, evaluating, inspecting, reviewing, running, searching, viewing
from reid_flows.cli.flags import naming_flags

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
    reviewing.review,
    reviewing.correct,
    viewing.report,
    searching.search,
    viewing.export,
    running.forget,
):
    app.command()(naming_flags(command))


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
    """Run the command, and end with the exit status that ``docs/operating.md`` lists."""
    _allow_any_name()
    # Imports make many objects that all stay, so collecting is mostly wasted, at the exit too.
    gc.set_threshold(100_000)
    try:
        app()
    except BaseException as error:
        if _interrupted(error):
            print("Interrupted. Nothing is lost: run it again to go on.", file=sys.stderr)
            sys.exit(130)
        if not errors.explains_itself(error):
            raise
        errors.show(error)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        gc.freeze()


def _allow_any_name() -> None:
    """Let cameras and files have any name, whatever the locale.

    In an ASCII locale, Python cannot read an accent in an argument or a file's name, so it is
    started again in its UTF-8 mode. What the terminal cannot show is printed as an escape.
    """
    if sys.getfilesystemencoding() == "ascii":
        env = {"PYTHONIOENCODING": "ascii", **os.environ, "PYTHONUTF8": "1"}
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], env)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _interrupted(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind an error; libraries turn it into errors of their own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
