"""Small operators whose loops are like those of idioms. Each takes and gives `uint32[8, 1024]`."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import UNKNOWN_LOC, f32, i32

from gpsimd_compiler.dialects import nki
from gpsimd_compiler.dtypes import DType
from gpsimd_compiler.passes.operators.code import Code
from gpsimd_compiler.passes.operators.words import Word

COUNT = 1024
OPERATORS = {}


def code_for(ins, outs, names, symbol="listing"):
    types = [[nki.TensorType.of(DType.uint32, shape) for shape in side] for side in (ins, outs)]
    idiom = SimpleNamespace(symbol=symbol, ins=types[0], outs=types[1], location=UNKNOWN_LOC)
    return Code(idiom, names)


def random_words(seed=0):
    return np.random.default_rng(seed).integers(0, 2**32, (8, COUNT), dtype=np.uint32)


def small(body):
    """`body` changes `result`, which starts as a copy of this core's `words`."""

    def build():
        code = code_for([(8, COUNT)], [(8, COUNT)], ["source", "target"], body.__name__)
        source, target = code.tiles
        words, result = code.array("words", COUNT), code.array("result", COUNT)
        code.copy(words.at(), source.at(code.core), COUNT)
        code.wait(code.copy(result.at(), source.at(code.core), COUNT))
        body(code, words, result)
        code.wait(code.copy(target.at(code.core), result.at(), COUNT))
        return code.finish()

    OPERATORS[body.__name__] = build
    return build


@contextmanager
def zeroing(code, array, count):
    with code.loop("bin", 0, count, unroll=8) as bin:
        array[bin] = 0
    yield


@small
def counting(code, words, result):
    with zeroing(code, result, 256), code.loop("item", 0, COUNT, unroll=4) as item:
        digit = (words[item] >> 8) & 255
        result[digit] += 1


@small
def counting_in_fours(code, words, result):
    with zeroing(code, result, 256), code.loop("item", 0, COUNT, 4) as item:
        for digit in [word & 255 for word in [words[item + n] for n in range(4)]]:
            result[digit] += 1


@small
def prefix_sums(code, words, result):
    total = code.variable("total", 0)
    with code.loop("item", 0, COUNT, unroll=4) as item:
        word = words[item]
        result[item] = total.get()
        total.set(total.get() + word)


@small
def scattering(code, words, result):
    places = code.array("places", 256, bits=16)
    with code.loop("bin", 0, 256, unroll=4) as bin:
        places[bin] = bin * 3
    with code.loop("item", 0, COUNT, unroll=4) as item:
        word = words[item]
        place = places[word >> 24]
        places[word >> 24] = place + 1
        result[place] = word


@small
def rare_hits(code, words, result):
    length = code.variable("length", 0)
    with (
        code.loop("item", 0, COUNT, unroll=8) as item,
        code.when(words[item] < 2**27, taken=1 / 32),
    ):
        result[length.get()] = item
        length.set(length.get() + 1)


@small
def any_of_eight(code, words, result):
    with code.loop("item", 0, COUNT, 8) as item:
        merged = words[item]
        for n in range(1, 8):
            merged &= words[item + n]
        with code.when(merged.differs(0), taken=0.12):
            result[item] = merged


@small
def without_branches(code, words, result):
    length = code.variable("length", 0)
    with code.loop("item", 0, COUNT, unroll=4) as item:
        word = words[item]
        result[length.get()] = word
        length.set(length.get() + (word >> 31))


@small
def rows_and_columns(code, words, result):
    with code.loop("row", 0, 32) as row, code.loop("column", 0, 30, unroll=2) as column:
        at = row * 32 + column
        result[column * 32 + row] = words[at] + words[at + 2]


@small
def short_runs(code, words, result):
    with code.loop("row", 0, 64) as row:
        length = (words[row] & 15).named("length")
        with code.loop("item", 0, length, unroll=4, trips=7.5) as item:
            result[row * 16 + item] = words[length + item] ^ row


@small
def merging(code, words, result):
    left, right, made = (
        code.variable(*each) for each in (("left", 0), ("right", 512), ("made", 0))
    )
    with code.repeat(lambda: (left.get() < 512) & (right.get() < COUNT), trips=900):
        first, second = words[left.get()], words[right.get()]
        with code.when(((first ^ second) & 1).equals(0), taken=0.5):
            result[made.get()] = first
            left.set(left.get() + 1)
        with code.otherwise():
            result[made.get()] = second
            right.set(right.get() + 1)
        made.set(made.get() + 1)


@small
def searching(code, words, result):
    with code.loop("item", 0, 128) as item:
        low, wanted = code.variable("low", 0), words[item]
        # Clang would unroll a constant search away, which no estimate of a while loop foresees.
        step = code.variable("step", (wanted & 127) + 256)
        with code.repeat(lambda: step.get().differs(0), trips=9):
            middle = low.get() + step.get()
            low.set((words[middle] <= wanted).pick(middle, low.get()))
            step.set(step.get() >> 1)
        result[item] = low.get()


@small
def many_variables(code, words, result):
    sums = [code.variable("sum", n) for n in range(20)]
    with code.loop("item", 0, 256) as item:
        word = words[item]
        for n, each in enumerate(sums):
            each.set((each.get() + word) ^ sums[n - 1].get())
    for n, each in enumerate(sums):
        result[n] = each.get()


@small
def adding_floats(code, words, result):
    with code.loop("item", 0, 128) as item:
        left, right = ((words[item + n] & 0x81FFFFFF) | 0x3C000000 for n in (0, 128))
        add = left.builder.add
        total = add(arith.AddfOp(*(add(arith.BitcastOp(w.value, f32)) for w in (left, right))))
        result[item] = Word(left.builder, add(arith.BitcastOp(total, i32)))


@small
def taking_turns(code, words, result):
    for busy in (7, 3):
        with code.when(code.core.equals(busy)), code.loop("item", 0, COUNT) as item:
            result[item] = result[item] * words[item]
        code.barrier()
    with code.loop("item", 0, code.core * 128) as item:
        result[item] += code.core
    result[0] = code.scan(result[1])[0]


@small
def copying_words(code, words, result):
    with code.loop("item", 0, 1000, unroll=8) as item:
        result[item + 3] = words[item]
