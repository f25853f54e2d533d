"""The files that describe a test's calls, written without product code."""

from support.neff.assembler import DTYPES, tag


def _view(tile):
    # A tile that fits one quadrant may be allocated in any of them.
    start = tile.first % 32 if len(tile.chunks) == 1 and tile.partitions <= 32 else tile.first
    return {
        "shape": [tile.partitions, *(count for _, count in reversed(tile.dims))],
        "dtype": tile.dtype,
        "partition_start": start,
        "chunks": [list(chunk) for chunk in tile.chunks],
    }


def _site(call, describe):
    return {
        "site": call.site,
        "kernel": call.kernel,
        "ins": [*map(describe, call.ins)],
        "outs": [*map(describe, call.outs)],
        "scratch": describe(call.scratch),
    }


def sites_json(calls):
    """What the paper's toolchain writes as it traces."""
    return {"mark": 2**20, "scratch_words": 256, "sites": [_site(call, _view) for call in calls]}


def _planned(call):
    markers = [
        {"role": role, "arg": arg, "chunk": chunk, "tag": tag(call.site, role, arg, chunk)}
        for role, arg, chunk, *_ in call.roles()
    ]

    def tags(*roles):
        return [marker["tag"] for marker in markers if marker["role"] in roles]

    others = tags("start", "order", "touch", "chain", "schain")
    return _site(call, _view) | {
        "entry": call.entry,
        "source": "kernel.py:1",
        "instructions_replaced": 1,
        "in_place": [
            [k, j]
            for k, one in enumerate(call.ins)
            for j, out in enumerate(call.outs)
            if one == out
        ],
        "markers": markers,
        "injection": [
            {"action": "zero_scratch", "markers": tags("fill")},
            {"action": "call", "markers": tags("join"), "entry": call.entry},
            {"action": "keep_waits", "markers": others},
            {"action": "renumber_waits", "markers": []},
        ],
        "frozen": {},
        "assumptions": [],
        **({} if call.needs_scratch else {"needs_scratch": False}),
    }


def plan_json(calls):
    lists = ["arguments", "added_arguments", "unused_arguments", "hbm", "assumptions", "unproven"]
    return {
        "format_version": 1,
        "generator": "gpsimd-compiler",
        "target": "trn3",
        **sites_json([]),
        "sites": [*map(_planned, calls)],
        **{key: [] for key in (*lists, "files")},
        **{key: {} for key in ("frozen", "ranges", "sizes")},
    }


def _tile(tile):
    dims = []
    for step, count in tile.dims:
        if dims and step == dims[-1][0] * dims[-1][1]:
            dims[-1][1] *= count
        else:
            dims.append([step, count])
    code, size = DTYPES[tile.dtype]
    return {
        "part0": tile.first,
        "nparts": tile.partitions,
        "offset": tile.offset,
        "dtype": tile.dtype,
        "dtype_code": code,
        "elem_bytes": size,
        "dims": dims,
        "elems": tile.elements,
    }


def resolved_sites(calls, pool_ops):
    """The sites of the paper's `sites_resolved.json`. `pool_ops` is by slot index."""
    sites = []
    for call in calls:
        own = {index: op.name for index, op in sorted(pool_ops.items()) if op.site == call.site}
        effective = [
            i for i, name in own.items() if any(map(name.count, ("touch", "fill", "join")))
        ]
        slots = {"entry": call.entry, "markers": list(own), "effective": effective}
        sites.append(_site(call, _tile) | slots)
    return sites


def resolved_json(program):
    return {"neff": "/kernel.neff", "sites": resolved_sites(program.calls, program.ops["pool"])}
