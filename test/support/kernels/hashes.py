"""A family of multiply-XOR-remainder hashes in NKI, spelled in many ways.

Each row XORs the 64-bit products of its ids with a salt, and reduces that by every modulus. The
salt is a run-time input, so that a test can steer the dividend to any value.
"""

from dataclasses import dataclass

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

ROWS = 128


@dataclass(frozen=True)
class Hash:
    digits: tuple[int, ...] = (7,) * 9
    """Their widths, the most significant first."""
    moduli: tuple[int, ...] = (16_000_057, 9_999_991)
    moduli_in: str = "tensor"
    """Or "memset" or "immediate", for a single modulus."""
    layers: int = 1
    window: int = 2
    vocabulary: int = 1000
    layout: str = "low first"
    fan_out: str = "words"
    """Copies of the "words" or of each of the "digits", or a broadcast "view"."""
    join: str = "shift or"
    estimate: str = "cast"
    corrections: tuple[str, ...] = ("low", "high")
    correct_by: str = "mask"
    all_float: bool = False
    from_zero: bool = False
    """Whether the first digit is reduced too."""
    busy: bool = False
    """Whether unrelated work stands between the steps."""

    uncorrected_step: int | None = None
    reciprocal_scale: tuple[float, ...] = (1.0,)
    fix_error: tuple[int, ...] = (0,)
    """Added to what a correction adds or subtracts."""
    wrong_entry: tuple[int, int] | None = None
    frozen: tuple[str, ...] = ("table", "high_table", "moduli", "fixes", "reciprocals")
    assume: tuple[str, ...] = ()

    @property
    def groups(self):
        return self.layers * (self.window - 1)

    @property
    def columns(self):
        return self.groups * len(self.moduli)

    def column(self, layer, lag, half):
        product = layer * self.window + lag
        return {
            "low first": 2 * product + half,
            "high first": 2 * product + 1 - half,
            "planar": half * self.layers * self.window + product,
            "two tables": product,
        }[self.layout]


def _scalar(tile, op, value, then=None, then_value=None, dtype=None):
    out = nl.ndarray(tile.shape, dtype or tile.dtype)
    nisa.tensor_scalar(out, tile, op, value, op1=then, operand1=then_value)
    return out


def _pair(left, op, right, dtype=None):
    if isinstance(right, int | float):
        return _scalar(left, op, right, dtype=dtype)
    out = nl.ndarray(left.shape, dtype or left.dtype)
    nisa.tensor_tensor(out, left, right, op)
    return out


def _cast(tile, dtype):
    if tile.dtype == dtype:
        return tile
    out = nl.ndarray(tile.shape, dtype)
    nisa.tensor_copy(out, tile)
    return out


def _filled(shape, value, dtype=nl.int32):
    out = nl.ndarray(shape, dtype)
    nisa.memset(out, value)
    return out


def _load(view):
    out = nl.ndarray(view.shape, view.dtype)
    nisa.dma_copy(out, view)
    return out


def _gather(table, index):
    width = table.shape[1]
    return _load(table.ap([[width, ROWS], [1, width]], vector_offset=index, indirect_dim=0))


def _mixed(h, terms, salt, half):
    """One word of each group's XOR."""
    out = nl.ndarray((ROWS, h.groups), nl.int32)
    for layer in range(h.layers):
        running = salt[:, nl.ds(half, 1)]
        for lag in range(h.window):
            word = terms[lag][:, nl.ds(h.column(layer, lag, half), 1)]
            running = _pair(running, nl.bitwise_xor, word)
            if lag:
                nisa.tensor_copy(out[:, nl.ds(layer * (h.window - 1) + lag - 1, 1)], running)
    return out


def _fanned_out(h, tile):
    heads, out = len(h.moduli), nl.ndarray((ROWS, h.columns), nl.int32)
    if h.fan_out == "view":
        nisa.tensor_copy(out, tile.ap([[h.groups, ROWS], [1, h.groups], [0, heads]]))
        return out
    for column in range(h.columns):
        nisa.tensor_copy(out[:, nl.ds(column, 1)], tile[:, nl.ds(column // heads, 1)])
    return out


def _digit(low, high, bit, width):
    mask = (1 << width) - 1
    if bit >= 32 or bit + width <= 32:
        return _scalar(high if bit >= 32 else low, nl.right_shift, bit % 32, nl.bitwise_and, mask)
    upper = _scalar(high, nl.left_shift, 32 - bit, nl.bitwise_and, mask)
    return _pair(upper, nl.bitwise_or, _scalar(low, nl.right_shift, bit))


def _joined(h, rest, digit, width):
    if h.join == "one instruction":
        out = nl.ndarray(rest.shape, rest.dtype)
        nisa.scalar_tensor_tensor(out, rest, nl.multiply, 1 << width, nl.add, digit)
        return out
    if h.join == "multiply add":
        return _pair(digit, nl.add, _pair(_filled(rest.shape, 1 << width), nl.multiply, rest))
    op = {"shift or": nl.bitwise_or, "shift add": nl.add, "shift xor": nl.bitwise_xor}[h.join]
    return _pair(_scalar(rest, nl.left_shift, width), op, digit)


def _quotient(h, value, reciprocal):
    if h.estimate == "direct":
        return _pair(value, nl.multiply, reciprocal, nl.int32)
    estimate = _pair(_cast(value, nl.float32), nl.multiply, reciprocal)
    if h.estimate == "magic":
        return _scalar(estimate, nl.add, 1.5 * 2**23, nl.subtract, 1.5 * 2**23, value.dtype)
    if h.estimate == "floor":
        return _scalar(estimate, nl.subtract, 0.5, dtype=nl.int32)
    return _cast(_cast(estimate, nl.int32), value.dtype)


def _corrected(h, side, rest, modulus, fix):
    test, op = (
        ((nl.less, 0), nl.add) if side == "low" else ((nl.greater_equal, modulus), nl.subtract)
    )
    if h.correct_by == "mask":
        return _pair(rest, op, _pair(_pair(rest, *test), nl.multiply, fix))
    if h.correct_by == "predicated copy":
        nisa.tensor_copy_predicated(rest, _pair(rest, op, fix), _pair(rest, *test, nl.uint8))
        return rest
    if h.correct_by == "unsigned minimum":
        both = rest.view(nl.uint32), _pair(rest, op, fix).view(nl.uint32)
        return _pair(both[0], nl.minimum, both[1]).view(nl.int32)
    rest = rest if side == "low" else _pair(rest, nl.subtract, modulus)
    if h.correct_by == "sign shift":
        return _pair(rest, nl.add, _pair(_scalar(rest, nl.right_shift, 31), nl.multiply, fix))
    all_ones = _scalar(rest, nl.maximum, -1, nl.minimum, 0)
    if h.correct_by == "clamp and":
        return _pair(rest, nl.add, _pair(all_ones, nl.bitwise_and, fix))
    assert h.correct_by == "clamp"
    return _pair(rest, nl.subtract, _pair(all_ones, nl.multiply, fix))


def _reduced(h, value, corrections, modulus, fix, reciprocal):
    quotient = _quotient(h, value, reciprocal)
    rest = _pair(value, nl.subtract, _pair(quotient, nl.multiply, modulus))
    if h.correct_by == "quotient":
        quotient = _pair(quotient, nl.subtract, _scalar(rest, nl.less, 0))
        quotient = _pair(quotient, nl.add, _pair(rest, nl.greater_equal, modulus))
        return _pair(value, nl.subtract, _pair(quotient, nl.multiply, modulus))
    for side in corrections:
        rest = _corrected(h, side, rest, modulus, fix)
    return rest


def _constants(h, tensors):
    if h.moduli_in == "tensor":
        return [_load(t.ap([[0, ROWS], [1, h.columns]])) for t in tensors]
    (modulus,) = h.moduli
    tile = modulus if h.moduli_in == "immediate" else _filled((ROWS, h.columns), modulus)
    return tile, tile, 1 / modulus


def kernel_of(h):
    @nki.jit
    def kernel(ids, salt, table, high_table, moduli, fixes, reciprocals):
        indices = [_load(ids[:, nl.ds(lag, 1)]) for lag in range(h.window)]
        lows = [_gather(table, index) for index in indices]
        highs = [_gather(high_table, i) for i in indices] if h.layout == "two tables" else lows
        other = _load(salt)
        words = [_mixed(h, lows, other, 0), _mixed(h, highs, other, 1)]
        if h.fan_out != "digits":
            words = [_fanned_out(h, word) for word in words]
        constants = _constants(h, (moduli, fixes, reciprocals))
        dtype, bit = nl.float32 if h.all_float else nl.int32, sum(h.digits)
        rest = _filled((ROWS, h.columns), 0, dtype) if h.from_zero else None
        for step, width in enumerate(h.digits):
            bit -= width
            digit = _digit(*words, bit, width)
            digit = _cast(_fanned_out(h, digit) if h.fan_out == "digits" else digit, dtype)
            if rest is None:
                rest = digit
                continue
            corrections = () if step == h.uncorrected_step else h.corrections
            rest = _reduced(h, _joined(h, rest, digit, width), corrections, *constants)
            if h.busy:
                other = _pair(other, nl.add, _scalar(other, nl.right_shift, step))
        outputs = []
        for tile in (_cast(rest, nl.int32), other):
            outputs.append(nl.ndarray(tile.shape, nl.int32, buffer=nl.shared_hbm))
            nisa.dma_copy(outputs[-1], tile)
        return outputs

    return kernel


def _products(h):
    """Indexed by id, layer and lag."""
    most = 2 ** sum(h.digits) // h.vocabulary
    factors = np.random.default_rng(7).integers(most // 2, most, (h.layers, h.window), np.uint64)
    return np.arange(h.vocabulary, dtype=np.uint64)[:, None, None] * (factors | np.uint64(1))


def _xors(h, ids):
    terms = np.stack([_products(h)[ids[:, lag], :, lag] for lag in range(h.window)], axis=2)
    return np.bitwise_xor.accumulate(terms, axis=2)[:, :, 1:].reshape(ROWS, h.groups)


def _tables(h):
    words = _products(h)[..., None].view(np.int32)
    split = h.layout == "two tables"
    tables = np.zeros((2, h.vocabulary, h.layers * h.window * (1 if split else 2)), np.int32)
    for layer, lag, half in np.ndindex(words.shape[1:]):
        tables[half * split, :, h.column(layer, lag, half)] = words[:, layer, lag, half]
    if h.wrong_entry is not None:
        tables[0][h.wrong_entry] += 1
    return tables


def _hard_dividend(h, rng, modulus):
    """One that, at some step of the long division, lies next to a multiple of the modulus."""
    below = sum(h.digits[rng.integers(2, len(h.digits) + 1) :])
    largest = (1 << sum(h.digits) - below) - 1
    multiple = largest if rng.random() < 0.2 else int(rng.integers(0, largest, dtype=np.uint64))
    near = multiple - multiple % modulus + int(rng.choice([-1, 0, 1, modulus // 2]))
    return min(max(near, 0), largest) << below | int(rng.integers(0, 1 << below))


def inputs_of(h, seed):
    rng = np.random.default_rng(seed)
    ids = rng.integers(0, h.vocabulary, (ROWS, h.window), dtype=np.int32)
    ids[0], ids[1], ids[4] = 0, h.vocabulary - 1, h.vocabulary - 1
    if h.wrong_entry is not None:
        ids[5] = h.wrong_entry[0]
    moduli = np.tile(h.moduli, h.groups)[None]
    aimed_at = rng.integers(0, h.columns, ROWS)
    targets = [_hard_dividend(h, rng, int(moduli[0, column])) for column in aimed_at]
    targets[2:4] = 0, 2 ** sum(h.digits) - 1
    salt = np.array(targets, np.uint64) ^ _xors(h, ids)[range(ROWS), aimed_at // len(h.moduli)]
    salt[:2] = 0
    table, high_table = _tables(h)
    return {
        "ids": ids,
        "salt": salt[:, None].view(np.int32),
        "table": table,
        "high_table": high_table,
        "moduli": moduli.astype(np.float32 if h.all_float else np.int32),
        "fixes": (moduli + h.fix_error).astype(np.float32 if h.all_float else np.int32),
        "reciprocals": (np.array(h.reciprocal_scale) / moduli).astype(np.float32),
    }


def true_remainders(h, inputs):
    dividends = _xors(h, inputs["ids"]) ^ inputs["salt"].view(np.uint64)
    return dividends.repeat(len(h.moduli), axis=1) % np.tile(np.uint64(h.moduli), h.groups)
