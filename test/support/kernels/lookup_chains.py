"""Kernels whose only irregular work is small gathers that depend on each other."""

import ml_dtypes
import numpy as np

from support.frontend import nisa, nl
from support.regions import Case, scalar


def _tiles(rows, height=128):
    return [slice(top, min(top + height, rows)) for top in range(0, rows, height)]


def _rows(table, index):
    width = table.shape[1]
    return table.ap([[width, index.shape[0]], [1, width]], vector_offset=index, indirect_dim=0)


def _gathered(table, index):
    rows = nl.ndarray((index.shape[0], table.shape[1]), table.dtype, nl.sbuf)
    nisa.dma_copy(rows, _rows(table, index))
    return rows


def _numbers(seed, shape, below, dtype=np.int32):
    return np.random.default_rng(seed).integers(0, below, shape).astype(dtype)


def _any_bits(shape, dtype):
    """NaNs of every kind among them."""
    return _numbers(0, (*shape[:-1], shape[-1] * np.dtype(dtype).itemsize), 256, "u1").view(dtype)


def page_walk(rows=2000):
    """A directory names a page of entries, and an entry has a frame and its flags."""

    def kernel(directory, entries, addresses):
        out = nl.ndarray((rows, 2), nl.int32, nl.shared_hbm)
        for part in _tiles(rows):
            address = nl.load(addresses[part])
            page = _gathered(directory, scalar(address, nl.right_shift, 4))
            slot = nl.ndarray(address.shape, nl.int32)
            low = scalar(address, nl.bitwise_and, 15)
            nisa.tensor_scalar(slot, page, nl.left_shift, 4, op1=nl.bitwise_or, operand1=low)
            nisa.dma_copy(out[part], _gathered(entries, slot))
        return out

    inputs = {"directory": _numbers(0, (256, 1), 32), "entries": _any_bits((512, 2), np.int32)}
    return Case(kernel, inputs | {"addresses": _numbers(1, (rows, 1), 4096)})


def linked_list(rows=1500, hops=3, nodes=700, height=128):
    """Each tile follows its links to the end before the next tile starts."""

    def kernel(links, starts):
        out = nl.ndarray((rows, 1), nl.uint32, nl.shared_hbm)
        for part in _tiles(rows, height):
            node = nl.load(starts[part])
            for _ in range(hops):
                node = _gathered(links, node)
            nisa.dma_copy(out[part], node)
        return out

    shapes = {"links": (nodes, 1), "starts": (rows, 1)}
    return Case(kernel, {n: _numbers(len(n), s, nodes, np.uint32) for n, s in shapes.items()})


def find_roots(columns=12, hops=3):
    """Hop by hop in one tile, with each result written over its own index."""

    def kernel(parents, nodes):
        node = nl.load(nodes)
        for _ in range(hops):
            for column in range(columns):
                own = node[:, column : column + 1]
                nisa.dma_copy(own, _rows(parents, own))
        nisa.dma_copy(nodes, node)
        return nodes

    inputs = {"parents": _numbers(0, (900, 1), 900), "nodes": _numbers(1, (101, columns), 900)}
    return Case(kernel, inputs)


def codebook(dtype=ml_dtypes.bfloat16, width=4, rows=2100):
    """Byte codes by token, widened, and then the rows that they stand for."""

    def kernel(codes, book, tokens):
        out = nl.ndarray((rows, width), book.dtype, nl.shared_hbm)
        for part in _tiles(rows):
            code = _gathered(codes, nl.load(tokens[part]))
            nisa.tensor_copy(wide := nl.ndarray(code.shape, nl.int32), code)
            nisa.dma_copy(out[part], _gathered(book, wide))
        return out

    inputs = {"codes": _any_bits((3001, 1), np.uint8), "book": _any_bits((256, width), dtype)}
    return Case(kernel, inputs | {"tokens": _numbers(1, (rows, 1), 3001)})


def last_seen(steps=12, rows=77):
    """Each step looks up its slots, reads their stamps, and leaves its own. Slots repeat."""

    def kernel(slots, stamps, keys, times):
        out = nl.ndarray((steps, rows, 3), stamps.dtype, nl.shared_hbm)
        key = nl.load(keys)
        for step in range(steps):
            slot = _gathered(slots, key[:, step : step + 1])
            nisa.dma_copy(out[step], _gathered(stamps, slot))
            nisa.dma_copy(_rows(stamps, slot), nl.load(times[step]))
        return out, stamps

    keys = np.stack([np.random.default_rng(n).permutation(200)[:rows] for n in range(steps)], 1)
    inputs = {
        "slots": np.random.default_rng(0).permutation(200).astype(np.int32)[:, None],
        "stamps": _any_bits((200, 3), np.float16),
        "keys": keys.astype(np.int32),
        "times": _numbers(2, (steps, rows, 3), 2000, np.float16),
    }
    return Case(kernel, inputs)


def transposed_indices(tiles=8):
    """The indices arrive as rows, and a matmul turns them into columns."""

    def kernel(table, ids, identity):
        out = nl.ndarray((128, tiles), table.dtype, nl.shared_hbm)
        turned = nl.ndarray((128, tiles), nl.float32, nl.psum)
        nisa.nc_matmul(turned, nl.load(ids), nl.load(identity))
        nisa.tensor_copy(index := nl.ndarray((128, tiles), nl.int32), turned)
        found = nl.ndarray((128, tiles), table.dtype)
        for n in range(tiles):
            nisa.dma_copy(found[:, n : n + 1], _rows(table, index[:, n : n + 1]))
        nisa.dma_copy(out, found)
        return out

    inputs = {"table": _any_bits((99, 1), np.float32), "ids": _numbers(0, (tiles, 128), 99, "f4")}
    return Case(kernel, inputs | {"identity": np.eye(tiles, dtype=np.float32)})
