"""The real rules run on small bodies, and the result is proved to be the same function."""

import itertools
import random

import numpy as np
import pytest
from support.rules import LIT, after, difference, evaluate, map_of, names, parse

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.rules.driver import rewrite_maps
from gpsimd_compiler.passes.simplify_regions import SIMPLIFICATIONS, SimplifyRegions

EXACT = 2**24
LIT_CASES = {
    irregular.maps(parse(case))[0].symbol: case
    for path in sorted((LIT / "passes" / "simplify_regions").glob("[!n]*.mlir"))
    for case in path.read_text().split("// -----")
}


@pytest.mark.parametrize("name", LIT_CASES)
def test_lit_case_keeps_its_meaning(name):
    (before,) = irregular.maps(parse(LIT_CASES[name]))
    assert difference(before, after(SimplifyRegions(), before)) is None


def test_every_rule_fires_in_a_proved_case():
    fired = set()

    def watched(rule):
        def apply(op, builder):
            if (found := rule(op, builder)) is not None:
                fired.add(rule)
            return found

        return apply

    for case in LIT_CASES.values():
        rewrite_maps(parse(case), [watched(rule) for rule in SIMPLIFICATIONS])
    assert fired == set(SIMPLIFICATIONS)


def test_the_prover_sees_one_rounded_value_and_the_sign_of_zero():
    port, convert = f"%x: int32[1] in [0, {EXACT + 1}]", "%f = arith.sitofp %x : i32 to f32\n"
    rounded = map_of(port, convert + "%r = irregular.round %f")
    model = difference(rounded, map_of(port, "%r = irregular.take %x[0]"))
    assert [model[x].as_long() for x in model if x.name() == "x0_0"] == [EXACT + 1]
    zeros = (map_of(port, f"%r = arith.constant {z} : f32", "float32[1]") for z in (0.0, -0.0))
    assert difference(*zeros) is not None


def _random_integer_body(rng):
    values, lines = ["%x", "%y"], []
    for n in range(8):
        a, b, kind = rng.choice(values[-3:]), rng.choice(values), rng.randrange(6)
        numbers = [1, 4, 8, 31] if kind == 0 else [0, 1, -1, 15, 16, 240, 255, 256, -256, -(2**31)]
        lines.append(
            f"%c{n} = irregular.constant {rng.choices(numbers, k=rng.choice([1, 1, 2]))} : i32"
        )
        if kind == 0:
            text = f"arith.{rng.choice(['shli', 'shrui', 'shrsi'])} {a}, %c{n} : i32"
        elif kind == 1:
            text = f"arith.{rng.choice(['andi', 'andi', 'muli', 'addi', 'subi'])} {a}, %c{n} : i32"
        elif kind == 2:
            text = f"irregular.take {a}[{rng.randrange(2)}], {b}[{rng.randrange(2)}]"
        elif kind == 3:
            relation = rng.choice(["eq", "ne", "slt", "sge", "ule", "ugt"])
            lines.append(f"%t{n} = arith.cmpi {relation}, {a}, %c{n} : i32")
            text = f"arith.select %t{n}, {a}, {b} : i32"
        else:
            name = rng.choice(["addi", "subi", "ori", "xori", "minsi", "maxsi", "minui", "maxui"])
            text = f"arith.{name} {a}, {b} : i32"
        values.append(f"%v{n}" if n < 7 else "%r")
        lines.append(f"{values[-1]} = {text}")
    return "\n".join(lines)


def test_random_integer_bodies_keep_their_meaning():
    rng, shortened = random.Random(0), 0
    bounds = ["", "in [0, 15]", "in [0, 256]", "in [-1, 1]", "in [16, 255]", "in [-256, -1]"]
    for _ in range(80):
        ports = f"%x: int32[2] {rng.choice(bounds)}, %y: int32[1] {rng.choice(bounds)}"
        before = map_of(ports, _random_integer_body(rng), "int32[2]")
        later = after(SimplifyRegions(), before)
        assert difference(before, later) is None, str(before)
        shortened += len(names(later)) < 5
    assert shortened > 10


@pytest.mark.parametrize("moved", [3, 4, 5])
def test_every_pair_of_nearby_fields_keeps_its_meaning(moved):
    for start, width in itertools.product([3, 4, 5, 29], [3, 4, 5]):
        body = f"""
            %start = arith.constant {start} : i32
            %moved = arith.constant {moved} : i32
            %mask = arith.constant {2**width - 1} : i32
            %top = arith.shrui %x, %start : i32
            %upper = arith.shli %top, %moved : i32
            %lower = arith.andi %x, %mask : i32
            %r = arith.ori %upper, %lower : i32"""
        before = map_of("%x: int32[1]", body)
        later = after(SimplifyRegions(), before)
        assert difference(before, later) is None
        assert (names(later) == ["irregular.yield"]) == (start == width == moved)


EDGES = [0, 4094, EXACT - 2, EXACT + 2, -EXACT + 2, -EXACT - 2, 2**31 - 3, -(2**31) + 2]
FLOAT_OPS = {
    name: f"%r = arith.{name} %f, %g : f32"
    for name in ("addf", "subf", "mulf", "minimumf", "maximumf")
} | {
    name: f"%t = arith.cmpf {name}, %f, %g : f32\n%r = arith.select %t, %f, %g : f32"
    for name in ("oeq", "une", "olt", "oge")
}


@pytest.mark.parametrize("name", FLOAT_OPS)
def test_float_ops_on_every_integer_near_the_limits(name):
    removed = 0
    for number, (a, b) in enumerate(itertools.product(EDGES, EDGES)):
        convert = "uitofp" if number % 5 == 4 else "sitofp"
        body = f"%f = arith.{convert} %x : i32 to f32\n%g = arith.sitofp %y : i32 to f32\n"
        body += FLOAT_OPS[name]
        if number % 3:
            rounding = f"\n%r = irregular.round {'unsigned' * (number % 3 - 1)} %v"
            body = body.replace("%r =", "%v =") + rounding
        ports = f"%x: int32[1] in [{a - 2}, {a + 2}], %y: int32[1] in [{b - 2}, {b + 2}]"
        before = map_of(ports, body, "int32[1]" if number % 3 else "float32[1]")
        later = after(SimplifyRegions(), before)
        x, y = (grid.ravel() for grid in np.mgrid[a - 2 : a + 3, b - 2 : b + 3])
        np.testing.assert_array_equal(evaluate(later, x, y), evaluate(before, x, y), str(before))
        removed += not any(op.endswith("f") for op in names(later))
    assert removed > 3


@pytest.mark.parametrize("magic", [2**23, 2**23 + 1, 2**23 + 500, 3 * 2**22, 2**24 - 500, 2**24])
@pytest.mark.parametrize("low", [-2004, -2000, 0])
def test_rounding_by_a_sum_on_every_quarter(magic, low):
    body = f"""
        %quarter = arith.constant 0.25 : f32
        %magic = arith.constant {float(magic)} : f32
        %f = arith.sitofp %x : i32 to f32
        %v = arith.mulf %f, %quarter : f32
        %r = arith.addf %v, %magic : f32"""
    before = map_of(f"%x: int32[1] in [{low}, 2000]", body, "float32[1]")
    later, x = after(SimplifyRegions(), before), np.arange(low, 2001)
    np.testing.assert_array_equal(evaluate(later, x), evaluate(before, x))
    lands = magic + low / 4 >= 2**23 and magic + 500 <= 2**24
    assert ("arith.addf" not in names(later)) == (lands and magic % 2 == 0)
