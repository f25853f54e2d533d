"""What the checker reports, and how it keeps a report short."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

from gpsimd_compiler.neff.opcodes import opcode_name
from gpsimd_compiler.neff.operands import describe, events_text
from gpsimd_compiler.neff.package import Subgraph
from gpsimd_compiler.neff.slots import Engine

Kind = Literal["hang", "race", "marker", "call", "lost-order", "unknown", "warning"]
Verdict = Literal["safe", "unsafe", "not-proven"]

MOST_OF_A_KIND = 20


class SlotRef(NamedTuple):
    engine: Engine
    index: int  # pyright: ignore[reportIncompatibleMethodOverride]
    text: str

    def __str__(self) -> str:
        return f"{self.engine}[{self.index}] {self.text}"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    """"unknown" is what could not be proven, and a "warning" changes no verdict."""
    subgraph: str
    slots: tuple[SlotRef, ...]
    message: str
    marker: int | None = None
    """For an order lost with a marker, that marker's slot in the original Pool stream."""

    @property
    def is_error(self) -> bool:
        return self.kind not in ("unknown", "warning")

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "subgraph": self.subgraph,
            "slots": [slot._asdict() for slot in self.slots],
            "message": self.message,
            "marker": self.marker,
        }

    def __str__(self) -> str:
        head = f"{self.kind} in {self.subgraph}: {self.message}"
        return "\n".join([head, *(f"    {slot}" for slot in self.slots)])


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]

    @property
    def verdict(self) -> Verdict:
        if any(finding.is_error for finding in self.findings):
            return "unsafe"
        return "not-proven" if any(each.kind == "unknown" for each in self.findings) else "safe"

    def to_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "findings": [each.to_json() for each in self.findings]}

    def __str__(self) -> str:
        return "\n".join([*map(str, self.findings), f"verdict: {self.verdict}"])


class Place(NamedTuple):
    subgraph: Subgraph
    engine: Engine
    slot: int

    def __str__(self) -> str:
        return f"{self.engine}[{self.slot}]"

    def reference(self) -> SlotRef:
        slot = self.subgraph.streams[self.engine][self.slot]
        parts = [opcode_name(slot.opcode), describe(slot, self.subgraph, self.engine)]
        if events := events_text(slot):
            parts.append(f"[{events}]")
        return SlotRef(self.engine, self.slot, " ".join(filter(None, parts)))


class Findings:
    """Drops repeats, such as those of a loop's second turn, and counts what is not shown."""

    def __init__(self) -> None:
        self._seen: set[object] = set()
        self._shown: dict[object, Finding] = {}
        self._alike: Counter[object] = Counter()
        self._of_kind: Counter[tuple[Kind, str]] = Counter()

    def add(
        self,
        kind: Kind,
        places: Sequence[Place],
        message: str,
        *,
        cause: object = None,
        marker: int | None = None,
    ) -> None:
        """Findings with one `cause` are shown as the first of them and a count."""
        name = places[0].subgraph.name
        identity = (kind, name, cause, *sorted(place[1:] for place in places))
        if identity in self._seen:
            return
        self._seen.add(identity)
        group = identity if cause is None else (kind, name, cause)
        self._alike[group] += 1
        if self._alike[group] > 1:
            return
        self._of_kind[kind, name] += 1
        if self._of_kind[kind, name] <= MOST_OF_A_KIND:
            slots = tuple(place.reference() for place in places)
            self._shown[group] = Finding(kind, name, slots, message, marker)

    def unproven(self, place: Place, cause: str) -> None:
        self.add("unknown", [place], cause, cause=cause)

    def collect(self) -> list[Finding]:
        """The gravest first."""
        findings: list[Finding] = []
        for group, finding in self._shown.items():
            more = self._alike[group] - 1
            suffix = f" (and {more} more like it)" if more else ""
            findings.append(replace(finding, message=finding.message + suffix))
        findings += [
            Finding(kind, name, (), f"{count - MOST_OF_A_KIND} more are not shown")
            for (kind, name), count in self._of_kind.items()
            if count > MOST_OF_A_KIND
        ]
        return sorted(findings, key=lambda finding: get_args(Kind).index(finding.kind))
