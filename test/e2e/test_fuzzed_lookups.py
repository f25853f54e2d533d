"""The programs of `fuzz.lookups` reach the guards of the passes that they are aimed at."""

import pytest
from fuzz import lookups
from fuzz.checking import check
from fuzz.planting import Bug

from gpsimd_compiler.passes import drop_unread_lanes, forward_scratch, raise_compactions
from gpsimd_compiler.passes.editing.joined_copies import _Order
from gpsimd_compiler.passes.gathers import runs

BUGS = {
    "absorb-gathers": (58, Bug(runs.runs, "bool(effects) and", "False and")),
    "join-loads": (106, Bug(_Order.gather, "first <= earliest and", "(earliest := -1) > 0 and")),
    "forward-scratch": (7, Bug(forward_scratch._forward, "stores - still_read", "stores")),
    "raise-compactions": (35, Bug(raise_compactions._plan, " or not is_safe", "")),
    "drop-unread-lanes": (25, Bug(drop_unread_lanes._Demand._narrow, "tolist()", "tolist()[:1]")),
}
"""For each pass, a bug and the first seed that shows it."""


@pytest.mark.parametrize("name", BUGS)
def test_a_program_fails_at_the_pass_only_with_its_bug(name):
    seed, bug = BUGS[name]
    (sound,) = check([lookups.program(seed)], levels=())
    assert not (sound.failure or sound.refusal)
    with bug.planted():
        (broken,) = check([lookups.program(seed)], levels=())
    assert broken.failure.level == name
