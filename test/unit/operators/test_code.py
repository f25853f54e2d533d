"""Every construct of the operator builder, through C++, on cooperating cores."""

import numpy as np
import pytest
from support.operators.running import built, cpp_of
from support.operators.small_loops import code_for
from support.regions import reparsed
from xdsl.dialects.builtin import ModuleOp


def listing_set_bits():
    """Lists the positions of the set bits of 16 x 4 words, highest first within a word."""
    code = code_for([(16, 4)], [(1, 2048), (1, 1)], ["words", "places", "count"])
    words, places, count = code.tiles
    own, found = code.array("own", 8), code.array("found", 256)
    code.wait(code.copy(own.at(), words.at(code.core * 2), 4, rows=2))
    length = code.variable("length", 0)
    with code.loop("word", 0, 8, unroll=2) as word:
        rest = code.variable("rest", own[word])
        with code.repeat(lambda: rest.get().differs(0), trips=16):
            zeros, before = rest.get().leading_zeros().named("zeros"), length.get()
            length.set(before + 1)
            found[before] = (code.core * 8 + word) * 32 + zeros
            rest.set(rest.get() ^ (code.word(1 << 31) >> zeros))
    start, total = code.scan(length.get())
    with code.when(length.get() > 0, taken=1):
        code.wait(code.copy(places.at(0, start), found.at(), length.get(), expected=128))
    with code.when(code.core.equals(0)):
        count[0, 0] = total
    with code.otherwise(), code.loop("spare", total + code.core - 1, 2048, 7, trips=150) as spare:
        places[0, spare] = words[0, 0]
    code.barrier()
    return code.finish()


@pytest.mark.parametrize(
    "on", ["interpreter", "host", pytest.param("xtensa", marks=pytest.mark.xtensa)]
)
def test_an_operator_with_every_construct(on):
    words = np.random.default_rng(0).integers(0, 2**32, (16, 4), dtype=np.uint32)
    words[4:6] = 0
    expected = np.flatnonzero(np.unpackbits(words.astype(">u4").view(np.uint8)))
    with built(listing_set_bits(), on) as run:
        places, count = run(words)
    assert count.item() == len(expected)
    assert places[0].tolist() == [*expected, *[words[0, 0]] * (2048 - len(expected))]


def test_it_prints_and_parses():
    module = ModuleOp([listing_set_bits()])
    assert reparsed(module).is_structurally_equivalent(module)


def test_a_variable_stands_for_its_value_only_until_it_changes():
    text = cpp_of(listing_set_bits())
    assert "while (rest != 0) {" in text and "uint32_t length = 0;" in text
    assert "found[length]" not in text


def test_two_long_loops_may_have_one_name():
    code = code_for([(1, 1)], [(1, 4096)], ["seed", "result"])
    words = code.array("words", 4096)
    with code.when(code.core.equals(0)):
        for value in (1, 2):
            with code.loop("at", 0, 4096, unroll=4) as at:
                words[at] = at * value
        code.wait(code.copy(code.tiles[1].at(), words.at(), 4096))
    with built(code.finish(), "host") as run:
        assert run(np.zeros((1, 1), np.uint32))[0].tolist() == [list(range(0, 8192, 2))]
