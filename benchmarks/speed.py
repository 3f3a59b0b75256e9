"""Time every feature beside its peers, with peak memory.

    python benchmarks/speed.py [CASE...] [--data FOLDER]

The folder is by default REIDNET_TEST_DATA. Each case is a function of it that gives figures for
each side. All cases take about 40 minutes on two cores, and 15 GB of temporary files.
"""

import argparse
import os
from pathlib import Path

import footage
import search
import speed_interfaces
import speed_papers
import speed_site

CASES = {
    case.__name__: case
    for case in (
        *speed_site.CASES,
        *speed_interfaces.CASES,
        *speed_papers.CASES,
        search.searches,
        *footage.CASES,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    folder = os.environ.get("REIDNET_TEST_DATA")
    parser.add_argument("--data", type=Path, default=folder, required=not folder)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")
    # Let OpenBLAS pick its own kernel, in every process that a case starts.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)
    for name in arguments.cases or CASES:
        print(f"{name}: {CASES[name].__doc__}", flush=True)
        for side, figures in dict(CASES[name](arguments.data.resolve())).items():
            shown = (
                f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in figures.items()
            )
            print(f"  {side:36}", ", ".join(shown), flush=True)


if __name__ == "__main__":
    main()
