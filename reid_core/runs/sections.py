"""Reading footage ahead of the ingest step, a task for each section.

Each section's findings are stored, so an interrupted run resumes within a long video. A section
that fails is left out: the ingest step then reads its source whole, and deals with the error.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from reid_core._support.cpus import step_cores
from reid_core._support.errors import FetchError, InputError
from reid_core._support.executors import Report
from reid_core.methods.runner import Runner
from reid_core.readers.source import Footage, Source
from reid_core.settings import Settings
from reid_core.store.arrays import Ref
from reid_core.vision.places import Section


def read_sections(
    sources: Sequence[Source], settings: Settings, embedder: object, runner: Runner
) -> dict[str, dict[Section, Ref]]:
    """By each video's URL, its sections in order, and where their findings are."""
    footage = [source for source in sources if isinstance(source, Footage)]
    if not footage:
        return {}
    calls = {f"{each.name} ({n})": partial(_divide, each) for n, each in enumerate(footage, 1)}
    found: dict[str, dict[Section, Ref]] = {}
    jobs = []
    for source, sections in zip(footage, runner.execute("divide", calls), strict=True):
        for section in sections:
            key = runner.key(_read_section, source, section, embedder, settings.footage)
            found.setdefault(source.url, {})[section] = ref = Ref(runner.array_store, key)
            jobs.append((ref, source, section))
    with runner.execute.metering(sum(section.seconds for *_, section in jobs)) as report:
        steps = {
            f"{source.name} ({number})": partial(
                _read_section, ref, source, section, settings, report
            )
            for number, (ref, source, section) in enumerate(jobs, 1)
        }
        if steps:
            runner.execute("footage", steps)
    return found


def _divide(source: Footage) -> Sequence[Section]:
    with suppress(InputError, FetchError):
        return source.sections()
    return []


def _read_section(
    ref: Ref, source: Footage, section: Section, settings: Settings, report: Report
) -> None:
    if not ref.array_store.has(ref.key):
        try:
            arrays = source.read_section(section, settings, step_cores(), partial(report, ref.key))
        except (InputError, FetchError):
            return
        ref.array_store.put(ref.key, arrays)
    report(ref.key, section.seconds)
