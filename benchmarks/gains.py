"""What the compiler gains in the model on the examples that the paper's tables do not have."""

from __future__ import annotations

from figures import EXAMPLES, missed, table
from published import ONLY_IN_REPOSITORY

import gpsimd_compiler

LEAST_GAIN = {("dispatch_counts", "64 ranks"): 5, ("philox", "128 lanes"): 10}
LEFT_ALONE = {("argsort", "128 keys"), ("paged_lookup", "32 x 2048"), ("gla_chunk", "2048 tokens")}
UNPUBLISHED: list[tuple[str, str, dict[str, int]]] = [
    ("philox", "128 lanes", {}),
    ("philox", "1024 lanes", {"lanes": 1024}),
    ("gla_chunk", "2048 tokens", {}),
]


def row(example: str, label: str, sizes: dict[str, int], by_hand: float | None) -> list[str]:
    result = gpsimd_compiler.compile(EXAMPLES / f"{example}.py", sizes=sizes, verify=False)
    time, target = result.modelled_us, ""
    gain = time.before / time.after
    if (least := LEAST_GAIN.get((example, label))) is not None:
        target = f"at least {least}x{missed(gain >= least)}"
    elif (example, label) in LEFT_ALONE:
        target = f"left alone{missed(not result.sites)}"
    changed = [f"{time.after:.1f}", f"{gain:.2f}x"] if result.sites else ["", ""]
    return [f"`{example}`, {label}", *changed, f"{by_hand:.2f}x" if by_hand else "", target]


def tables() -> dict[str, str]:
    rows = [row(c.example, c.label, c.sizes, c.gain) for c in ONLY_IN_REPOSITORY]
    rows += [row(*case, None) for case in UNPUBLISHED]
    columns = ("Kernel", "Offloaded, modelled us", "Modelled gain", "By hand, on a trn3", "Target")
    return {"gains": table(columns, rows)}
