"""Holds random NKI kernels against what the compiler makes of them."""

import argparse
import signal
import sys
from collections import Counter
from pathlib import Path

from fuzz import campaign
from fuzz.checking import EVERY_LEVEL, available, check
from fuzz.program import Program
from fuzz.shrinking import shrink
from gpsimd_compiler.driver.pipelines import Pipeline

_HEADLINE = ("programs", "offloaded", "passed every level", "failed")


def seeds(text):
    start, stop = map(int, text.split(":"))
    return range(start, stop)


def run(options):
    # Leaving by an exception also ends the workers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    counts = campaign.totals([options.out])[0][options.source]
    for record in campaign.run(options.source, options.seeds, options.out, options.jobs):
        counts += record["counts"]
        print(", ".join(f"{counts[name]} {name}" for name in _HEADLINE), flush=True)
    return show_totals([options.out])


def show_totals(folders):
    """Every pass has a row, so that one which no program changed stands out."""
    by_source, failures = campaign.totals(folders)
    columns = by_source | {"all": sum(by_source.values(), Counter())}
    pipeline = Pipeline.standard("auto")
    passes = dict.fromkeys(f"pass: {p.name}" for p in (*pipeline.deciding, *pipeline.rewriting))
    print("".join(f"{title:>12}" for title in columns))
    for name in (*_HEADLINE, *sorted(columns["all"].keys() - {*_HEADLINE, *passes}), *passes):
        print("".join(f"{counts[name]:12,.0f}" for counts in columns.values()), name, sep="  ")
    for kind, paths in failures.items():
        print(f"{len(paths):12,}  FAILED {kind}: {', '.join(map(str, paths[:3]))}")
    return 1 if failures else 0


def _checked(path):
    return check([Program.of_file_text(path.read_text())], available(EVERY_LEVEL))[0]


def check_files(options):
    status = 0
    for path in options.files:
        outcome = _checked(path)
        problem = outcome.failure and f"{outcome.failure.level}: {outcome.failure.message}"
        print(f"{path}: {problem or outcome.refusal or 'every level agrees'}")
        status |= bool(problem or outcome.refusal)
    return status


def shrink_file(options):
    if (outcome := _checked(options.file)).failure is None:
        sys.exit(f"{options.file} does not fail")
    program, failure = shrink(outcome.program, outcome.failure)
    options.out.write_text(program.file_text(f"{failure.level}: {failure.message}"))
    return 0


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    commands = parser.add_subparsers(required=True)

    def command(name, function, help):
        added = commands.add_parser(name, help=help, description=help)
        added.set_defaults(function=function)
        return added.add_argument

    option = command("run", run, "check a range of seeds, leaving out those already done")
    option("--source", choices=campaign.SOURCES, default="kernels")
    option("--seeds", type=seeds, default="0:1000", metavar="START:STOP")
    option("--out", type=Path, default=Path("build/fuzz"), help="for the counts and failures")
    option("--jobs", type=int, default=1)
    option = command("totals", lambda given: show_totals(given.folders), "add up some runs")
    option("folders", type=Path, nargs="+")
    option = command("check", check_files, "check the files of failures again")
    option("files", type=Path, nargs="+")
    option = command("shrink", shrink_file, "make a small lit test of a failure")
    option("file", type=Path)
    option("-o", "--out", type=Path, required=True)
    options = parser.parse_args(arguments)
    return options.function(options)


if __name__ == "__main__":
    sys.exit(main())
