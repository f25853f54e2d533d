"""Small programs, and checks that several tests of injection share."""

import pytest

from gpsimd_compiler.diagnostics import GpsimdError
from support.neff import assembler as asm
from support.neff.assembler import Call, Region
from support.neff.executor import waits_of
from support.neff.judge import faults_of, injected
from support.neff.scheduler import Program

A, B, C, D, E, F = (Region(0x4000 + 0x100 * n) for n in range(6))


def simple_source(call=None):
    """C = op(A, B). Then Pool makes D from it, and DVE makes E from that."""
    return [
        asm.load("load", "sp", A),
        asm.memset("make", "dve", B),
        call or Call(0, [A, B], [C]),
        asm.add("later", "pool", D, C),
        asm.add("use", "dve", E, D),
        asm.store("store", "sp", E),
    ]


def simple(**options):
    return Program(simple_source(), **options)


def two_sites():
    first = Call(0, [A, B], [C])
    second = Call(1, [E], [F], previous=first, kernel="other")
    return Program([*simple_source(first), second, asm.store("last", "sp", F, 1 << 16)])


def with_second_wait(program, engine, name):
    """Moves an instruction's wait into the second half of a slot in front of it."""
    index = program.index(name)
    (wait,) = waits_of(program.streams[engine][index])
    program.patch(name, (4, bytes(2)), (8, bytes(4)))
    program.insert(engine, index, asm.event(None, wait))
    return program


def assert_sound(program, **options):
    injection = injected(program, **options)
    assert faults_of(program, injection, seeds=range(20)) == []
    return injection


def assert_not_injected(program, *words, error=GpsimdError, **options):
    with pytest.raises(error) as refusal:
        injected(program, **options)
    for word in words:
        assert word in str(refusal.value)
