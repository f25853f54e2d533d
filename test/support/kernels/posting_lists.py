"""A kernel file that sums posting lists, in many spellings and with faults on request."""

import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

FROZEN = ["postings", "weights", "table"]

SPELLINGS = (
    "",
    "loaded",
    "partly scalar",
    "gather columns weight-first",
    "parallel convert offsets",
    "pairs counts",
    "flat skip gather",
    "flat scaled counts base",
    "skip absent loaded",
    "counter floats",
    "counter flat",
    "counter counts base",
)
"""Without a fault."""

TERMS = 6
"""Of the vocabulary. The first list is empty, and the second names every cell."""


def _load(view, dtype=None, **options):
    tile = nl.ndarray(view.shape, dtype or view.dtype)
    if options.get("oob_mode") == nisa.oob_mode.skip:
        nisa.memset(tile, 0)
    nisa.dma_copy(tile, view, **options)
    return tile


def _cut(tile, *steps):
    result = nl.ndarray(tile.shape, tile.dtype)
    keys = ("op0", "operand0", "op1", "operand1")
    nisa.tensor_scalar(result, tile, **dict(zip(keys, steps, strict=False)))
    return result


def _entries(postings, weights, number, rows, depth, how):
    pattern = [[1, rows], [rows, depth]] if "columns" in how else [[depth, rows], [1, depth]]

    def block(tensor, width=1, offset=0):
        scaled = [[stride * width, count] for stride, count in pattern]
        if "flat" not in how:
            size = rows * depth * width
            tensor = tensor.reshape((tensor.shape[0] // size, size))
        return _load(tensor.ap(scaled, offset=offset, scalar_offset=number))

    if "parallel" in how:
        return block(postings), block(weights)
    if "pairs" in how:
        return block(postings, 2, 1), block(postings, 2, 0)
    packed = block(postings)
    if "scalar" in how:
        loaded, packed = packed, nl.ndarray(packed.shape, packed.dtype)
        nisa.tensor_copy(packed, loaded, engine=nisa.engine.scalar)
    if "weight-first" in how:
        return _cut(packed, nl.left_shift, 12, nl.right_shift, 12), _cut(packed, nl.right_shift, 20)
    return _cut(packed, nl.right_shift, 12), _cut(packed, nl.bitwise_and, 0xFFF)


def _update(scores, cell, weight, how):
    mode = nisa.oob_mode.skip if "skip" in how else nisa.oob_mode.error
    cells = scores.ap([[1, cell.shape[0]], [1, 1]], vector_offset=cell)
    if "gather" not in how:
        nisa.dma_compute(cells, [weight, cells], reduce_op=nl.add, oob_mode=mode)
        return
    old = nl.ndarray(cell.shape, scores.dtype)
    nisa.dma_copy(old, cells, oob_mode=mode)
    nisa.tensor_tensor(old, old, weight, nl.maximum if "maximum" in how else nl.add)
    nisa.dma_copy(cells, old, oob_mode=mode)


def _add_list(scores, postings, weights, row, rows, depth, how, seen):
    begin, end = nisa.register_alloc(), nisa.register_alloc()
    step = rows * depth if "flat" in how and "scaled" not in how else 1
    last = row[:, 1:2]
    if "counts" in how and "base" not in how:
        last = nl.ndarray((1, 1), nl.int32)
        nisa.tensor_tensor(last, row[:, 0:1], row[:, 1:2], nl.add)
    if "floats" in how:
        last = _load(_load(last, nl.float32), nl.int32)
    counter = _load(row[:, 1:2] if "ahead" in how else row[:, 0:1]) if "counter" in how else None
    nisa.register_load(begin, row[:, 0:1])
    nisa.register_load(end, last)

    def add_block(index):
        number = nl.ndarray((1, 1), nl.int32)
        nisa.register_store(number, index)
        if counter is not None:
            nisa.tensor_copy(number, counter)
            nisa.tensor_scalar(counter, counter, nl.add, 0 if "stuck" in how else step)
        elif "base" in how:
            nisa.tensor_tensor(number, row[:, 0:1], number, nl.add)
        if "scaled" in how:
            number = _cut(number, nl.multiply, rows * depth)
        cell, weight = _entries(postings, weights, number, rows, depth, how)
        if "escapes" in how:
            nisa.tensor_copy(seen, cell[0:1, 0:1])
        if "convert" in how:
            converted = nl.ndarray(weight.shape, nl.bfloat16)
            nisa.tensor_copy(converted, weight)
            weight = converted
        columns = list(reversed(range(depth)))
        for column in columns[1:] if "partly" in how else columns:
            other = depth - 1 - column if "crossed" in how else column
            _update(scores, cell[:, column : column + 1], weight[:, other : other + 1], how)

    nl.fori_loop(0 if "base" in how else begin, end, add_block, step=step)
    if "reported" in how:
        nisa.tensor_copy(seen, counter)


@nki.jit
def kernel(postings, weights, table, query, cells, rows, depth, dtype, spelling):
    how, dtype = spelling.split(), getattr(nl, dtype)
    scores = nl.ndarray((cells,), dtype, buffer=nl.shared_hbm)
    blank = nl.ndarray((1, cells), dtype)
    nisa.memset(blank, 0.5 if "half" in how else -0.0 if "negative-zero" in how else 0)
    nisa.dma_copy(scores.reshape((1, cells)), blank)
    seen = nl.ndarray((1, 1), nl.uint32)
    nisa.memset(seen, 0)

    terms, results = query.shape[0], []
    mode = nisa.oob_mode.skip if "absent" in how else nisa.oob_mode.error
    stride = 1 if "offsets" in how else 2
    bounds = nl.ndarray((1, 2), nl.int32)
    for term in range(terms):
        view = table.ap([[stride, 1], [1, 2]], scalar_offset=_load(query[term : term + 1, :]))
        nisa.tensor_copy(bounds, _load(view, oob_mode=mode))
        _add_list(scores, postings, weights, bounds, rows, depth, how, seen)
        if "peek" in how and term == 0:
            results.append(_load(scores.reshape((1, cells))))
    if "loaded" in how:
        results.append(_load(scores.ap([[cells // 20, 19], [1, cells // 20]]), nl.float32))
    stored = [] if "loaded" in how else [scores]
    for tile in [*results, seen]:
        stored.append(nl.ndarray(tile.shape, tile.dtype, buffer=nl.shared_hbm))
        nisa.dma_copy(stored[-1], tile)
    return stored


def _lists(cells, block, heaviest, how):
    rng, lists = np.random.default_rng(cells), []
    for length in (0, cells, *rng.integers(1, cells // 2, TERMS - 2)):
        cell = np.sort(rng.permutation(cells)[:length])
        weight = rng.integers(1, heaviest + 1, length)
        if "skip" in how:
            padding = np.full(-length % block, cells + 5)
            cell, weight = np.append(cell, padding), np.append(weight, padding % heaviest)
        whole = len(cell) // block * block
        lists.append((cell[:whole], weight[:whole]))
    cell, weight = (np.concatenate(each).astype(np.uint32) for each in zip(*lists, strict=True))
    ends = np.cumsum([len(each) for each, _ in lists])
    if "unsorted" in how:
        cell[[3, 4]] = cell[[4, 3]]
    if "repeated" in how:
        cell[block] = cell[block - 1]
    if "beyond" in how:
        cell[ends[1] - 1] = cells
    return cell, weight, np.append(0, ends)


def make_inputs(
    rng, spelling="", cells=700, rows=32, depth=2, dtype="float32", heaviest=255, terms=3
):
    how, block = spelling.split(), rows * depth
    cell, weight, offsets = _lists(cells, block, heaviest, how)
    if "parallel" in how:
        postings = cell
    elif "pairs" in how:
        postings = np.stack([weight, cell], axis=1).ravel()
    else:
        postings = weight << 20 | cell if "weight-first" in how else cell << 12 | weight
    if "flat" not in how or "scaled" in how:
        offsets = offsets // block
    if "overrun" in how:
        offsets[-1] += 1
    table = np.stack([offsets[:-1], np.diff(offsets) if "counts" in how else offsets[1:]], axis=1)
    return {
        "postings": postings,
        "weights": weight.astype(np.uint8 if heaviest < 256 else np.uint16),
        "table": (offsets[:, None] if "offsets" in how else table).astype(np.int32),
        "query": rng.integers(1, TERMS - 1, (terms, 1), np.int32),
        "cells": cells,
        "rows": rows,
        "depth": depth,
        "dtype": dtype,
        "spelling": spelling,
    }
