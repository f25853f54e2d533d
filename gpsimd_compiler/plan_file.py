"""`plan.json` as a file: its version, its schema, and what it says of markers. Needs no xDSL."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpsimd_compiler.assumptions import Assumption
from gpsimd_compiler.diagnostics import InputError, SourceLine
from gpsimd_compiler.json_files import Json, json_text, read_json, validated
from gpsimd_nki.protocol import Marker, Role

FORMAT_VERSION = 1
GENERATOR = "gpsimd-compiler"
PLAN, OPERATORS = "plan.json", "op.cpp"
SCHEMA = Path(__file__).with_name("plan.schema.json")


@dataclass(frozen=True)
class Plan:
    data: Json

    @property
    def text(self) -> str:
        return json_text(self.data) + "\n"

    @property
    def frozen(self) -> dict[str, str]:
        """The SHA-256 of each frozen argument."""
        return self.data["frozen"]

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {
            name: (-math.inf if low is None else low, math.inf if high is None else high)
            for name, (low, high) in self.data["ranges"].items()
        }

    @property
    def uncleared(self) -> frozenset[str]:
        """The operators whose scratch tile need not be cleared."""
        sites = self.data["sites"]
        return frozenset(site["kernel"] for site in sites if not site.get("needs_scratch", True))

    def for_sources(self, sources: Iterable[Path]) -> Plan:
        """With every scratch tile cleared, unless one of these is the C++ that it was made for."""
        if not self.uncleared or any(map(self._was_made_for, sources)):
            return self
        sites = [site | {"needs_scratch": True} for site in self.data["sites"]]
        return Plan(self.data | {"sites": sites})

    def _was_made_for(self, source: Path) -> bool:
        try:
            found = hashlib.sha256(source.read_bytes()).hexdigest()
        except OSError:
            return False
        return found == self.data.get("operators_sha256")

    @staticmethod
    def read(path: Path) -> Plan:
        fix = "use a folder that `gpsimd compile` wrote, or compile the kernel again"
        return Plan.of(read_json(path, "the plan of an output folder", fix), str(path))

    @staticmethod
    def of(data: object, name: str) -> Plan:
        schema, fix = json.loads(SCHEMA.read_text()), "compile the kernel again"
        plan = Plan(validated(data, schema, FORMAT_VERSION, name, "a plan", fix))
        plan._expect_known_names(SourceLine(name))
        return plan

    def _expect_known_names(self, where: SourceLine) -> None:
        """A promise with a misspelt name would go unchecked."""
        tensors = [entry["name"] for entry in self.data["arguments"] if "shape" in entry]
        # A tensor inside an argument is named as `xs[0]` or `config.table`.
        inner = tuple(entry["name"] + step for entry in self.data["arguments"] for step in ".[")
        choices = {"ranges": tensors, "frozen": tensors, "assumptions": list(Assumption)}
        for key, known in choices.items():
            for name in self.data[key]:
                if name in known or (key != "assumptions" and name.startswith(inner)):
                    continue
                raise InputError(
                    f"expected one of {', '.join(known)} at $.{key}, found '{name}'",
                    where=where,
                    fix="correct the name, or compile the kernel again",
                )


def marker_entries(markers: Sequence[Marker]) -> list[Json]:
    return [marker._asdict() | {"role": marker.role.name.lower()} for marker in markers]


def injection_steps(markers: Sequence[Marker], entry: str) -> list[Json]:
    """What becomes of each marker in the GPSIMD stream, then of every wait in the NEFF."""
    fills, joins = ([m.tag for m in markers if m.role is role] for role in (Role.FILL, Role.JOIN))
    others = [marker.tag for marker in markers if marker.role not in (Role.FILL, Role.JOIN)]
    return [
        {"action": "zero_scratch", "markers": fills},
        {"action": "call", "markers": joins, "entry": entry},
        {"action": "keep_waits", "markers": others},
        {"action": "renumber_waits", "markers": []},
    ]
