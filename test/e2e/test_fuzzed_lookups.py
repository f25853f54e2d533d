"""The fuzzer's lookups and retrievals reach the guards of the passes that they are aimed at."""

import pytest
from fuzz import lookups, retrievals
from fuzz.checking import check
from fuzz.planting import Bug

from gpsimd_compiler.passes import (
    drop_unread_lanes,
    forward_scratch,
    raise_compactions,
    stack_gathers,
)
from gpsimd_compiler.passes.editing.joined_copies import _Order
from gpsimd_compiler.passes.gathers import runs
from gpsimd_compiler.passes.operators import fused_scans

BUGS = {
    "join-loads": Bug(_Order.gather, "first <= earliest and", "(earliest := -1) > 0 and"),
    "stack-gathers": Bug(stack_gathers._stack, "if height > sum(", "if 0 > sum("),
    "absorb-gathers": Bug(runs.runs, "bool(effects) and", "False and"),
    "raise-compactions": Bug(raise_compactions._plan, " or not is_safe", ""),
    "forward-scratch": Bug(forward_scratch._forward, "stores - still_read", "stores"),
    "drop-unread-lanes": Bug(drop_unread_lanes._Demand._narrow, "tolist()", "tolist()[:1]"),
    "fuse-scans": Bug(fused_scans._Scanner.read, "bound := self._settings.bound", "bound := 0"),
}


@pytest.mark.parametrize(
    ("name", "source", "seed"),
    [
        ("join-loads", lookups, 130),
        ("stack-gathers", lookups, 11),
        ("absorb-gathers", lookups, 24),
        ("raise-compactions", retrievals, 43),
        ("forward-scratch", retrievals, 0),
        ("drop-unread-lanes", retrievals, 14),
        ("fuse-scans", retrievals, 20),
    ],
)
def test_a_program_fails_at_the_pass_only_with_its_bug(name, source, seed):
    """Each seed is the first that shows the bug there."""
    (sound,) = check([source.program(seed)], levels=())
    assert not (sound.failure or sound.refusal)
    with BUGS[name].planted():
        (broken,) = check([source.program(seed)], levels=())
    assert broken.failure.level == name
