"""The whole Engram on one rank: n-gram hashing, then two layers of retrieval, projection and gate.

Hashing is that of ngram_hash.py, and retrieval that of table_gather.py. A layer projects a token's
24 rows, in fp8, to a key for each of 4 residual streams and one value. Each stream gains the value,
times a gate from how well it matches its key. Left out are the all-reduce after retrieval, and the
model's other blocks between the layers. Returns the streams and the updated history.
Deployed sizes: width=256 features=5120 (a 6144 x 25600 projection), column_rows=16000000.
Published on trn3 (vLLM Neuron): 1481.2 us at 10 x 6, 7256.9 us at 1 x 1024, 14588.4 us at 1 x 2048.
"""

import ml_dtypes
import nki
import nki.isa as nisa
import nki.language as nl
import numpy as np

FROZEN = ["token_map", "products", "primes", "offsets", "reciprocals", "shard_start"]
ASSUME = ["masked-is-zero"]
TOLERANCE = 2e-2

LAYERS, WINDOW, HEADS = 2, 4, 8
COLUMNS = LAYERS * (WINDOW - 1) * HEADS
BLOCK_BITS = 5
BOUNDARY = -1  # a history entry that no n-gram may reach across
LANES = 128
STREAMS, RANKS = 4, 64
FEATURE_BLOCK = 1024  # two PSUM banks, and 48 KB of weights in each partition
EPSILON = 1e-6


def _scalar(tile, op, value, then=None, then_value=None):
    out = nl.ndarray(tile.shape, nl.int32)
    nisa.tensor_scalar(out, tile, op, value, op1=then, operand1=then_value)
    return out


def _pair(left, op, right):
    out = nl.ndarray(left.shape, left.dtype)
    nisa.tensor_tensor(out, left, right, op)
    return out


def _cast(tile, dtype):
    out = nl.ndarray(tile.shape, dtype)
    nisa.tensor_copy(out, tile)
    return out


def _load(view):
    out = nl.ndarray(view.shape, view.dtype)
    nisa.dma_copy(out, view)
    return out


def _rows_at(table, index):
    width = table.shape[1]
    return table.ap([[width, index.shape[0]], [1, width]], vector_offset=index, indirect_dim=0)


def _history_slot(position, table_start, block_table):
    entry = _pair(_scalar(position, nl.right_shift, BLOCK_BITS), nl.add, table_start)
    block = _load(_rows_at(block_table, entry))
    within = _scalar(position, nl.bitwise_and, (1 << BLOCK_BITS) - 1)
    return _pair(_scalar(block, nl.multiply, 1 << BLOCK_BITS), nl.add, within)


def _window(token, position, table_start, block_table, history, token_map, pad_id):
    """Compressed ids, newest first; `pad_id` from the first boundary or missing token onwards."""
    own_slot = _history_slot(position, table_start, block_table)
    window = [_load(_rows_at(token_map, _scalar(token, nl.maximum, 0)))]
    nisa.dma_copy(_rows_at(history, own_slot), window[0])
    cut = nl.ndarray(token.shape, nl.int32)
    nisa.memset(cut, 0)
    for lag in range(1, WINDOW):
        earlier = _scalar(position, nl.subtract, lag)
        cut = _pair(cut, nl.maximum, _scalar(earlier, nl.less, 0))
        slot = _history_slot(_scalar(earlier, nl.maximum, 0), table_start, block_table)
        stored = _load(_rows_at(history, slot))
        cut = _pair(cut, nl.maximum, _scalar(stored, nl.equal, BOUNDARY))
        to_pad = _scalar(stored, nl.multiply, -1, nl.add, pad_id)
        window.append(_pair(stored, nl.add, _pair(cut, nl.multiply, to_pad)))
    return window


def _mix(terms, half):
    """The low (0) or high (1) word of each n-gram's XOR, repeated for each of its primes."""
    mixed = nl.ndarray((terms[0].shape[0], COLUMNS), nl.int32)
    for layer in range(LAYERS):
        running = terms[0][:, nl.ds(2 * layer * WINDOW + half, 1)]
        for lag in range(1, WINDOW):
            word = terms[lag][:, nl.ds(2 * (layer * WINDOW + lag) + half, 1)]
            running = _pair(running, nl.bitwise_xor, word)
            first = (layer * (WINDOW - 1) + lag - 1) * HEADS
            for column in range(first, first + HEADS):
                nisa.tensor_copy(mixed[:, nl.ds(column, 1)], running)
    return mixed


def _digit(low, high, bit):
    """Seven bits of high:low, starting at `bit`."""
    if bit >= 32 or bit + 7 <= 32:
        return _scalar(high if bit >= 32 else low, nl.right_shift, bit % 32, nl.bitwise_and, 0x7F)
    upper = _scalar(high, nl.left_shift, 32 - bit, nl.bitwise_and, 0x7F)
    return _pair(upper, nl.bitwise_or, _scalar(low, nl.right_shift, bit))


def _remainder(low, high, prime, reciprocal):
    """high:low (63 bits) modulo a prime below 2**24, so that every step fits in an int32."""
    rest = _digit(low, high, 56)
    for bit in range(49, -1, -7):
        value = _pair(_scalar(rest, nl.left_shift, 7), nl.bitwise_or, _digit(low, high, bit))
        quotient = _cast(_pair(_cast(value, nl.float32), nl.multiply, reciprocal), nl.int32)
        rest = _pair(value, nl.subtract, _pair(quotient, nl.multiply, prime))
        # The estimated quotient is allowed to miss by one on either side.
        rest = _pair(rest, nl.add, _pair(_scalar(rest, nl.less, 0), nl.multiply, prime))
        too_big = _pair(rest, nl.greater_equal, prime)
        rest = _pair(rest, nl.subtract, _pair(too_big, nl.multiply, prime))
    return rest


def _hash(
    tokens, positions, table_starts, block_table, history, token_map,
    products, primes, offsets, reciprocals, pad_id,
):  # fmt: skip
    total = tokens.shape[0]
    row_ids = nl.ndarray((total, COLUMNS), nl.int32, buffer=nl.private_hbm)
    for first in range(0, total, 128):
        count = min(128, total - first)
        here = nl.ds(first, count)
        token, position, start = [_load(t[here, :]) for t in (tokens, positions, table_starts)]
        window = _window(token, position, start, block_table, history, token_map, pad_id)
        terms = [_load(_rows_at(products, ids)) for ids in window]
        low, high = _mix(terms, 0), _mix(terms, 1)
        repeat = [[0, count], [1, COLUMNS]]
        prime, offset, reciprocal = [_load(t.ap(repeat)) for t in (primes, offsets, reciprocals)]
        rest = _remainder(low, high, prime, reciprocal)
        nisa.dma_copy(row_ids[here, :], _pair(rest, nl.add, offset))
    return row_ids


def _tile(count, width, dtype):
    """The first `count` partitions of a new full-height tile."""
    return nl.ndarray((LANES, width), dtype=dtype, buffer=nl.sbuf)[:count, :]


def _locate(row_ids, shard_start, shard_rows):
    """For each id, a row that is safe to read and a 1.0 if that row is the one asked for."""
    count, columns = row_ids.shape
    origin = _tile(count, 1, nl.float32)
    nisa.dma_copy(dst=origin, src=shard_start.ap([[0, count], [1, 1]]))
    wanted = _tile(count, columns, nl.int32)
    nisa.dma_copy(dst=wanted, src=row_ids)

    local = _tile(count, columns, nl.float32)
    nisa.tensor_copy(dst=local, src=wanted)
    nisa.tensor_scalar(dst=local, data=local, op0=nl.subtract, operand0=origin)

    owned = _tile(count, columns, nl.float32)
    before_end = _tile(count, columns, nl.float32)
    nisa.tensor_scalar(dst=owned, data=local, op0=nl.greater_equal, operand0=0.0)
    nisa.tensor_scalar(dst=before_end, data=local, op0=nl.less, operand0=float(shard_rows))
    nisa.tensor_tensor(dst=owned, data1=owned, data2=before_end, op=nl.multiply)

    last = float(shard_rows - 1)
    nisa.tensor_scalar(local, local, op0=nl.maximum, operand0=0.0, op1=nl.minimum, operand1=last)
    safe = _tile(count, columns, nl.int32)
    nisa.tensor_copy(dst=safe, src=local)
    return safe, owned


def _retrieve(row_ids, shard, shard_start):
    tokens, columns = row_ids.shape
    shard_rows, width = shard.shape
    assert shard_rows <= 2**24, "row numbers must be exact in float32"
    embeddings = nl.ndarray((tokens, columns * width), dtype=shard.dtype, buffer=nl.private_hbm)
    for top in range(0, tokens, LANES):
        count = min(LANES, tokens - top)
        safe, owned = _locate(row_ids[top : top + count, :], shard_start, shard_rows)
        for column in range(columns):
            this = nl.ds(column, 1)
            rows = shard.ap([[width, count], [1, width]], vector_offset=safe[:, this])
            fetched = _tile(count, width, shard.dtype)
            nisa.dma_copy(dst=fetched, src=rows)
            masked = _tile(count, width, nl.float32)
            nisa.tensor_scalar(dst=masked, data=fetched, op0=nl.multiply, operand0=owned[:, this])
            narrow = _tile(count, width, shard.dtype)
            nisa.tensor_copy(dst=narrow, src=masked)
            place = embeddings[top : top + count, nl.ds(column * width, width)]
            nisa.dma_copy(dst=place, src=narrow)
    return embeddings


def _quantized(embeddings):
    """Up to 128 tokens in fp8, transposed: [128, depth / 128, tokens]."""
    count, depth = embeddings.shape
    flipped = nl.ndarray((LANES, depth // LANES, count), embeddings.dtype)
    nisa.dma_transpose(flipped, embeddings.reshape((count, depth // LANES, LANES)), axes=(2, 1, 0))
    return _cast(flipped, nl.float8_e4m3)


def _weights(projection, first, size):
    """Some columns of the projection: [128, depth / 128, size]."""
    depth, pitch = projection.shape
    pattern = [[pitch, LANES], [LANES * pitch, depth // LANES], [1, size]]
    return _load(projection.ap(pattern, offset=first))


def _project(tokens, weights):
    out = nl.ndarray((tokens.shape[2], weights.shape[2]), nl.float32, buffer=nl.psum)
    for step in range(0, tokens.shape[1], 2):
        both = nl.ds(step, 2)
        nisa.nc_matmul(
            out, tokens[:, both, :], weights[:, both, :],
            accumulate=step > 0, perf_mode=nisa.matmul_perf_mode.double_row,
        )  # fmt: skip
    return out


def _match(sums, key, query, gain):
    """Three sums over a block of features: key * gain * query, and the squares of both."""
    product = nl.ndarray(key.shape, nl.float32)
    nisa.tensor_tensor(product, key, _pair(query, nl.multiply, gain), nl.multiply)
    nisa.tensor_reduce(sums[:, 0:1], nl.add, product, axis=1)
    for column, tile in ((1, key), (2, query)):
        squares = nl.ndarray(tile.shape, nl.float32)
        nisa.activation_reduce(squares, nl.square, tile, nl.add, sums[:, nl.ds(column, 1)])


def _activated(op, tile, scale=1.0):
    out = nl.ndarray(tile.shape, nl.float32)
    nisa.activation(out, op, tile, scale=scale)
    return out


def _gates(sums, features, weight_scale):
    """sigmoid(signed root(score)) for each stream, times the scale that the value still lacks."""
    totals = nl.ndarray(sums.shape[:3], nl.float32)
    nisa.tensor_reduce(totals, nl.add, sums, axis=3)
    score = _activated(nl.copy, totals[:, 0, :], weight_scale / features**0.5)
    for row, scale in ((1, weight_scale**2), (2, 1.0)):
        mean = nl.ndarray(score.shape, nl.float32)
        nisa.tensor_scalar(
            mean, totals[:, row, :], nl.multiply, scale / features, op1=nl.add, operand1=EPSILON
        )
        score = _pair(score, nl.multiply, _activated(nl.rsqrt, mean))
    size = _activated(nl.abs, score)
    nisa.tensor_scalar(size, size, nl.maximum, EPSILON)
    root = _pair(score, nl.multiply, _activated(nl.rsqrt, size))
    return _activated(nl.copy, _activated(nl.sigmoid, root), weight_scale)


def _apply(streams, embeddings, projection, gains, weight_scale):
    """The tokens stay on chip while the weights pass once. Keys are reduced as they are made."""
    total, _, features = streams.shape
    tiles = [nl.ds(top, min(LANES, total - top)) for top in range(0, total, LANES)]
    starts = range(0, features, FEATURE_BLOCK)
    blocks = [(first, min(FEATURE_BLOCK, features - first)) for first in starts]
    tokens = [_quantized(embeddings[here, :]) for here in tiles]
    sums = [nl.ndarray((t.shape[2], 3, STREAMS, len(blocks)), nl.float32) for t in tokens]
    for stream in range(STREAMS):
        for block, (first, size) in enumerate(blocks):
            weights = _weights(projection, stream * features + first, size)
            gain = _load(gains.ap([[0, LANES], [1, size]], offset=stream * features + first))
            for here, tile, own in zip(tiles, tokens, sums, strict=True):
                key, query = _project(tile, weights), streams[here, stream, nl.ds(first, size)]
                _match(own[:, :, stream, block], key, _load(query), gain[: key.shape[0], :])

    gates = [_gates(own, features, weight_scale) for own in sums]
    updated = nl.ndarray(streams.shape, streams.dtype, buffer=nl.shared_hbm)
    for first, size in blocks:
        weights = _weights(projection, STREAMS * features + first, size)
        for here, tile, gate in zip(tiles, tokens, gates, strict=True):
            value, hidden = _project(tile, weights), _load(streams[here, :, nl.ds(first, size)])
            for stream in range(STREAMS):
                own, factor = hidden[:, stream, :], gate[:, nl.ds(stream, 1)]
                nisa.scalar_tensor_tensor(own, value, nl.multiply, factor, nl.add, own)
            nisa.dma_copy(updated[here, :, nl.ds(first, size)], hidden)
    return updated


@nki.jit
def kernel(
    tokens, positions, table_starts, block_table, history, token_map,
    products, primes, offsets, reciprocals, pad_id,
    shard_start, shard_0, shard_1, projection_0, projection_1, gains_0, gains_1, weight_scale,
    streams,
):  # fmt: skip
    assert projection_0.shape[0] % (2 * LANES) == 0, "the width must be a multiple of 32"
    row_ids = _hash(
        tokens, positions, table_starts, block_table, history, token_map,
        products, primes, offsets, reciprocals, pad_id,
    )  # fmt: skip
    layers = ((shard_0, projection_0, gains_0), (shard_1, projection_1, gains_1))
    for layer, (shard, projection, gains) in enumerate(layers):
        own = row_ids[:, nl.ds(layer * COLUMNS // LAYERS, COLUMNS // LAYERS)]
        embeddings = _retrieve(own, shard, shard_start)
        streams = _apply(streams, embeddings, projection, gains, weight_scale)
    return streams, history


def _matrix(pool, rows, columns):
    """Each row is the one above, moved by one element. So 3 GB of them need only 12 MB."""
    return np.lib.stride_tricks.sliding_window_view(pool(rows + columns - 1), columns)


def make_inputs(
    rng, sequences=10, rows=6, width=32, features=64, column_rows=16000, rank=21,
    context=8448, vocabulary=129280, compressed=99092,
):  # fmt: skip
    model = np.random.default_rng(41)
    token_map = model.integers(0, compressed, (vocabulary, 1), dtype=np.int32)
    multipliers = model.integers(0, 2**63 // compressed - 1, LAYERS * WINDOW) | 1
    odd = np.arange(column_rows | 1, column_rows + 2000, 2)
    is_prime = (odd[:, None] % np.arange(3, int(odd[-1] ** 0.5) + 1, 2)).all(axis=1)
    primes = odd[is_prime][:COLUMNS].reshape(LAYERS, -1)
    shard_rows = -(-primes.sum(axis=1) // RANKS)
    offsets = primes.cumsum(axis=1) - primes - rank * shard_rows[:, None]  # from this rank's shard
    blocks = -(-context >> BLOCK_BITS)
    starts = rng.integers(0, context - rows + 1, (sequences, 1))
    starts[1::8] = 0  # some sequences have only just begun
    history = rng.integers(0, compressed, (sequences * blocks << BLOCK_BITS, 1), dtype=np.int32)
    history[rng.random(history.shape) < 0.05] = BOUNDARY
    tokens = rng.integers(0, vocabulary, (sequences * rows, 1), dtype=np.int32)
    tokens[rng.random(tokens.shape) < 0.02] = -1  # a missing draft token, hashed as token 0

    # Only gains are negative, so no output is a sum that cancels, and a relative tolerance holds.
    def positive(dtype):
        return lambda size: (2 * rng.random(size, np.float32) ** 4 + 1 / 16).astype(dtype)

    layers, depth = {}, COLUMNS // LAYERS * width
    for layer in range(LAYERS):
        weights = _matrix(positive(ml_dtypes.float8_e4m3), depth, (STREAMS + 1) * features)
        layers |= {
            f"shard_{layer}": _matrix(positive(ml_dtypes.bfloat16), shard_rows[layer], width),
            f"projection_{layer}": weights,
            f"gains_{layer}": rng.normal(size=(STREAMS, features)).astype(ml_dtypes.bfloat16),
        }
    return {
        "tokens": tokens,
        "positions": (starts + np.arange(rows)).reshape(-1, 1).astype(np.int32),
        "table_starts": np.repeat(np.arange(sequences, dtype=np.int32) * blocks, rows)[:, None],
        "block_table": rng.permutation(sequences * blocks).astype(np.int32)[:, None],
        "history": history,
        "token_map": token_map,
        "products": np.outer(np.arange(compressed), multipliers).astype("<i8").view(np.int32),
        "primes": primes.reshape(1, -1).astype(np.int32),
        "offsets": offsets.reshape(1, -1).astype(np.int32),
        "reciprocals": (1 / primes).reshape(1, -1).astype(np.float32),
        "pad_id": int(token_map[2, 0]),
        "shard_start": np.zeros((1, 1), np.int32),
        **layers,
        "weight_scale": 8 / width,
        "streams": positive(ml_dtypes.bfloat16)((sequences * rows, STREAMS, features)),
    }


def _reference_layer(streams, local, shard, projection, gains, weight_scale):
    hit = (local >= 0) & (local < len(shard))
    embeddings = np.zeros((*local.shape, shard.shape[1]), np.float32)
    embeddings[hit] = shard[local[hit]].astype(ml_dtypes.float8_e4m3)
    projected = embeddings.reshape(len(local), -1) @ projection.astype(np.float32) * weight_scale
    keys, value = np.split(projected.reshape(len(local), STREAMS + 1, -1), [STREAMS], axis=1)
    hidden = streams.astype(np.float32)
    weighted = (streams * gains).astype(np.float32)  # rounded to bf16, as in the kernel
    score = (keys * weighted).sum(axis=2, keepdims=True) / hidden.shape[2] ** 0.5
    for each in (keys, hidden):
        score /= np.sqrt((each * each).mean(axis=2, keepdims=True) + EPSILON)
    gate = 1 / (1 + np.exp(-score / np.sqrt(np.maximum(abs(score), EPSILON))))
    return (hidden + gate * value).astype(streams.dtype)


def reference(
    tokens, positions, table_starts, block_table, history, token_map,
    products, primes, offsets, reciprocals, pad_id,
    shard_start, shard_0, shard_1, projection_0, projection_1, gains_0, gains_1, weight_scale,
    streams,
):  # fmt: skip
    history = history.copy()
    wide = products.view("<i8").reshape(-1, LAYERS, WINDOW)
    mixed = []
    for token, position, start in np.hstack([tokens, positions, table_starts]).tolist():
        recent = range(position, max(position - WINDOW, -1), -1)
        pages = [divmod(p, 2**BLOCK_BITS) for p in recent]
        slots = [block_table[start + page, 0] * 2**BLOCK_BITS + within for page, within in pages]
        history[slots[0]] = token_map[max(token, 0)]
        ids = [*history[slots, 0].tolist(), BOUNDARY]
        ids = (ids[: ids.index(BOUNDARY)] + [pad_id] * WINDOW)[:WINDOW]
        terms = np.stack([wide[ids[lag], :, lag] for lag in range(WINDOW)], axis=1)
        mixed.append(np.bitwise_xor.accumulate(terms, axis=1)[:, 1:].repeat(HEADS))
    local = np.hsplit(np.array(mixed) % primes + offsets - shard_start, LAYERS)
    streams = _reference_layer(streams, local[0], shard_0, projection_0, gains_0, weight_scale)
    streams = _reference_layer(streams, local[1], shard_1, projection_1, gains_1, weight_scale)
    return [streams, history]
