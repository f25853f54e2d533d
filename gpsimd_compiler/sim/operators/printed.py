"""Brings the text of gp_printf from a simulator's report to the user."""

import re
import sys

_RECORD = re.compile(r"\{log (\d+) ((?:[0-9a-f]{2})*)\}\n")
"""As runtime/sim/printing.cpp writes it."""


def forward_printed(operator: str, report: str) -> str:
    """Prints each core's lines on standard error, and returns the rest of the report."""

    def show(core: str, line: bytes) -> None:
        print(f"[{operator}, core {core}] {line.decode(errors='replace')}", file=sys.stderr)

    unfinished: dict[str, bytes] = {}
    for core, digits in _RECORD.findall(report):
        text = unfinished.get(core, b"") + bytes.fromhex(digits)
        *lines, unfinished[core] = text.split(b"\n")
        for line in lines:
            show(core, line)
    for core, line in unfinished.items():
        if line:
            show(core, line)
    return _RECORD.sub("", report)
