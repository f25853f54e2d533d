"""The algorithm of the paper's toolchain, hazards included: what the executor must catch."""

import struct
from bisect import bisect_left
from itertools import accumulate

from support.neff import assembler as asm

POOL = asm.SIGNALS["pool"]


class Refused(Exception):
    pass


def scan(pool):
    """The slots that it takes for markers."""
    found = []
    for index, code in enumerate(pool):
        if code[0] == 0x49 or (code[0] == 0x43 and code[37] == 4):
            (value,) = struct.unpack_from("<f", code, 40 if code[0] == 0x49 else 44)
            role = (int(value) - 2**20) % 4096 // 512
            if value >= 2**20 and value == int(value) and (role == 0) == (code[0] == 0x49):
                found += [index] * (role < 7)
    return found


def _value(code):
    return struct.unpack_from("<I", code, 8)[0]


def _increment(code):
    return {3: 1, 19: 1, 5: _value(code), 21: _value(code)}.get(code[6], 0) * (code[7] == POOL)


def _first_clear(stream):
    return next((i for i, code in enumerate(stream) if code[0] == 0xB0), len(stream))


def zeroing(scratch):
    return asm.memset("", "pool", scratch).code


def inject(program):
    """The new streams, and the old index of each new slot."""
    pool, ops = program.streams["pool"], program.ops["pool"]
    if any(code[0] in (0xA9, 0xCC, 0xDD) for code in pool[: _first_clear(pool)]):
        raise Refused("control flow")
    site_of = {index: op.site for index, op in ops.items() if op.site is not None}

    def firsts(*roles):
        marked = [i for i in site_of if any(role in ops[i].name for role in roles)]
        return {site_of[i]: i for i in sorted(marked, reverse=True)}

    calls, fills, earliest = firsts("join"), firsts("fill"), firsts("touch", "fill", "join")
    totals = {s: sum(_increment(pool[i]) for i in site_of if site_of[i] == s) for s in calls}
    changed = dict.fromkeys(site_of, 0) | dict.fromkeys(fills.values(), 1)
    changed |= {index: totals[site] for site, index in calls.items()}
    old = list(accumulate(map(_increment, pool)))
    new = list(accumulate(changed.get(i, _increment(code)) for i, code in enumerate(pool)))

    def renumbered(code, own, at):
        if code[4:6] != bytes([5, POOL]) or not _value(code):
            return code
        producer = bisect_left(old, _value(code))
        if producer == len(pool):
            raise Refused("a wait exceeds the total")
        targets = [producer] * (producer not in site_of) + [
            index
            for site, index in calls.items()
            if site != own and (earliest[site] <= producer or site == site_of.get(producer))
        ]
        if at is not None and targets and max(targets) >= at:
            raise Refused("a wait for a later call")
        if not targets:
            return asm.patched(code, (4, bytes(2)), (8, bytes(4)))
        return asm.waiting(code, POOL, new[max(targets)])

    def replaced(index, code):
        site = site_of[index]
        wait = (code[5], _value(code)) if code[4] else None
        if index == fills[site]:
            memset = asm.signalling(zeroing(program.calls[site].scratch), POOL)
            return [asm.waiting(memset, *wait) if wait else memset]
        if index != calls[site]:
            return [asm.event(wait)]
        call = asm.slot(0x85, (12, "B", site))
        if totals[site]:
            call = asm.signalling(call, POOL, totals[site] if totals[site] > 1 else None)
        return [asm.event(wait)] * bool(wait) + [asm.event((POOL, new[fills[site]])), call]

    streams, origins = {}, {}
    for engine, stream in program.streams.items():
        made, end = [], _first_clear(stream)
        for index, code in enumerate(stream):
            at = index if engine == "pool" else None
            code = renumbered(code, site_of.get(at), at) if index < end else code
            made += [(c, index) for c in (replaced(index, code) if at in site_of else [code])]
        streams[engine], origins[engine] = map(list, zip(*made, strict=True))
    for index, code in enumerate(streams["pool"]):
        if code[0] == 0xDD:
            target = origins["pool"].index(struct.unpack_from("<Q", code, 16)[0])
            streams["pool"][index] = asm.patched(code, (16, "Q", target))
    return streams, origins
