"""What is wrong with the original is not blamed on the calls."""

import pytest
from support.neff import assembler as asm
from support.neff.cases import A, C
from support.neff.judge import injected
from support.neff.scheduler import Program

from gpsimd_compiler.diagnostics import CheckError
from gpsimd_compiler.neff import check

DRAIN, BARRIER = asm.slot(0xA2), asm.slot(0xD5)


def lone_call():
    return Program([asm.Call(0, [A], [C])])


def cleared_by_pool(boundary, wait=1):
    """No barrier follows the clear, so DVE's wait may pass on the old count."""
    program = lone_call()
    for stream in program.streams.values():
        stream += boundary
    signal = asm.signalling(asm.event(), 3)
    program.streams["pool"] += [asm.clear(3, 3), *[signal] * wait]
    program.streams["dve"].append(asm.waiting(asm.event(), 3, wait))
    return program


def test_a_race_with_a_clear_after_every_call_is_no_worse():
    result = injected(cleared_by_pool([DRAIN, BARRIER]))
    assert "old count" in str(check(result.neff))


def test_a_race_with_a_clear_while_a_call_may_run_is_refused():
    with pytest.raises(CheckError, match=r"in the original, .*clears S\[3\]"):
        injected(cleared_by_pool([BARRIER]))


def test_a_wait_that_only_the_higher_count_lets_pass_is_refused():
    total = sum(code[6:8] == b"\x13\x03" for code in lone_call().streams["pool"])
    with pytest.raises(CheckError, match="old count"):
        injected(cleared_by_pool([DRAIN, BARRIER], wait=total + 1))


def test_a_hang_of_the_original_is_not_called_a_hazard():
    program = lone_call()
    program.streams["pe"].append(asm.waiting(asm.event(), 99, 1))
    with pytest.raises(CheckError, match=r"in the original, .*S\[99\]") as caught:
        injected(program)
    assert "H4" not in str(caught.value)
