"""AWS's public kernels through the compiler: `python benchmarks/library.py [PATTERN...]`.

The cases are in test/corpus. They need `nkilib` and PyTorch, or for the SDK's examples their folder
in $GPSIMD_NKI_EXAMPLES. `./dev bench library` writes the table into docs/nki-support.md.
"""

from __future__ import annotations

import argparse
import sys
from fnmatch import fnmatch
from pathlib import Path

from figures import missed, table

sys.path.insert(0, str(Path(__file__).parent.parent / "test"))

from corpus import CASES
from corpus.case import Case
from corpus.checks import STEPS, Outcome, check

LEAST_READ = 0.9
LEAST_WITH_SITES = 5


def run(cases: list[Case], steps=STEPS, tracebacks=False) -> dict[str, Outcome]:
    outcomes = {}
    for case in cases:
        outcome = outcomes[case.name] = check(case, steps, tracebacks=tracebacks)
        print(
            f"{'FAILED' if outcome.failures else 'ok':6} {case.name}: "
            f"{outcome.instructions} instructions, passed {' '.join(outcome.passed) or 'nothing'}, "
            f"sites {outcome.sites}, {outcome.seconds:.1f} s"
        )
        notes = [*outcome.failures.items(), *(("warning", each) for each in outcome.warnings)]
        for kind, text in notes:
            print(f"    {kind}: {text}".replace("\n", "\n        "))
        sys.stdout.flush()
    return outcomes


def _result(case: Case, outcome: Outcome) -> str:
    if outcome.failures:
        is_known = case.broken is not None and "trace" in outcome.failures
        return f"refused: {case.broken}" if is_known else f"fails at {', '.join(outcome.failures)}"
    return "matches" if "reference" in outcome.passed else "compiles"


def _row(name: str, outcomes: dict[str, Outcome]) -> list[str]:
    variants = [name, f"{name}@2"]
    results = [_result(CASES[v], outcomes[v]) if v in outcomes else "" for v in variants]
    sites = outcomes[name].sites if name in outcomes else {}
    return [f"`{name}`", *results, *(str(sites.get(step, "")) for step in ("default", "always"))]


def kernel_table(outcomes: dict[str, Outcome]) -> str:
    names = dict.fromkeys(name.partition("@")[0] for name in outcomes)
    columns = ("Case", "One core", "Two cores", "Sites by default", "With `always`")
    return table(columns, (_row(name, outcomes) for name in names))


def totals(outcomes: dict[str, Outcome]) -> str:
    def share(step: str, among: list[Outcome], least: float = 1) -> str:
        count = sum(step in outcome.passed for outcome in among)
        return f"{count} of {len(among)}{missed(count >= least * len(among))}"

    def tried(step: str) -> str:
        return share(step, [o for o in outcomes.values() if step in (*o.passed, *o.failures)])

    offloaded = {CASES[name].kernel for name, o in outcomes.items() if o.sites.get("always")}
    rows = [
        ("Trace, and print back to the same IR", share("print", [*outcomes.values()], LEAST_READ)),
        ("Match their reference", tried("reference")),
        ("Compile, with no call in a dense kernel", tried("default")),
        ("Keep their results with `--offload always`", tried("always")),
        (
            "Different kernels that then get calls",
            f"{len(offloaded)}{missed(len(offloaded) >= LEAST_WITH_SITES)}",
        ),
    ]
    return table(("Cases that", "Count"), rows)


def _lacking(cases: list[Case]) -> str:
    return ", ".join(sorted({missing for case in cases if (missing := case.missing)}))


def tables() -> dict[str, str]:
    """Nothing unless every case can run, so that a part never replaces the whole."""
    if lacking := _lacking(cases := list(CASES.values())):
        print(f"library: skipped, since it needs {lacking}")
        return {}
    outcomes = run(cases)
    return {"library": f"{totals(outcomes)}\n\n{kernel_table(outcomes)}"}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'rope*' or '*@2'")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--tracebacks", action="store_true")
    options = parser.parse_args()
    cases = [c for c in CASES.values() if any(fnmatch(c.name, p) for p in options.patterns)]
    if not cases:
        parser.error(f"expected a pattern for some of {', '.join(CASES)}")
    if lacking := _lacking(cases):
        print(f"skipping the cases that need {lacking}")
    outcomes = run([case for case in cases if not case.missing], options.steps, options.tracebacks)
    return any(outcome.failures for outcome in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
