"""Progress in Prefect's UI."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import cast
from uuid import UUID

from prefect.artifacts import create_progress_artifact, update_progress_artifact

from reid_core._support.executors import Report
from reid_flows.meter import Tally, every
from reid_flows.progress import Progress

_UPDATE_SECONDS = 5


class FlowProgress(Progress):
    """`Progress` that also keeps a progress artifact of the flow run up to date."""

    @contextmanager
    def meter(self, seconds: float) -> Iterator[Report]:
        """Follow the reading of so many seconds of footage."""
        with super().meter(seconds) as report:
            tally = cast(Tally, self.tally)
            artifact = cast(UUID, create_progress_artifact(0, description=f"Footage: {tally}"))

            def update(share: float) -> None:
                with suppress(Exception):  # A night's work must not be lost to its progress bar.
                    update_progress_artifact(artifact, 100 * share, f"Footage: {tally}")

            with every(_UPDATE_SECONDS, lambda: update(tally.share)):
                yield report
            update(1)
