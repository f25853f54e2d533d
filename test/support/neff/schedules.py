"""Random five-engine programs with several call sites."""

import random
import struct
from dataclasses import replace

from support.neff import assembler as asm
from support.neff.assembler import Call, Region
from support.neff.scheduler import Loop, Program

_BUFFERS = [Region(0x4000 + 0x100 * n, ((1, 64),)) for n in range(14)]
_PARTITIONS = [(0, 128)] * 4 + [(0, 60), (5, 40), (64, 64), (32, 96), (96, 7), (0, 1), (70, 3)]
_VIEWS = [
    (0, ((1, 48),)),
    (3, ((1, 1),)),
    (1, ((2, 20),)),
    (2, ((1, 3), (8, 5))),
    (0, ((1, 4), (4, 6))),  # one dimension, once merged
    (0, ((8, 4), (1, 8))),
    (40, ((-1, 30),)),
    (4, ((1, 2), (4, 3), (16, 3))),
]
_DECOYS = [2.0**20, 2.0**20 + 512, 2.0**20 + 2560, 3e6, 1e30, float("inf"), float("nan")]


class _Generator:
    def __init__(self, seed):
        self.rng, self.count, self.previous = random.Random(seed), 0, None
        self.buffers = list(_BUFFERS)

    def name(self, kind):
        self.count += 1
        return f"{kind}{self.count}"

    def options(self):
        return {"signals": self.rng.choice(["if needed", "always", "rarely"] * 3 + ["immediate"])}

    def parts(self, *buffers):
        """The same part of each buffer."""
        start, count = self.rng.choice([(0, 128)] * 4 + [(0, 32), (32, 32), (64, 64)])
        first, width = self.rng.choice([(0, 64)] * 3 + [(0, 32), (32, 32)])
        return [Region(b.offset + 4 * first, ((1, width),), start, count) for b in buffers]

    def writer(self, buffer, source=None):
        rng, name = self.rng, self.name("write")
        dst, src = self.parts(buffer, source or rng.choice(self.buffers))
        if rng.random() < 0.3:
            extension = asm.extension_like_wait(rng.randint(1, 20)) if rng.random() < 0.3 else None
            return asm.load(name, rng.choice(["sp", "pool", "act"]), dst, extension=extension)
        return asm.add(name, rng.choice(["pool", "act", "dve", "dve"]), dst, src, **self.options())

    def reader(self, buffer):
        rng, name, (src,) = self.rng, self.name("read"), self.parts(buffer)
        if (kind := rng.random()) < 0.3:
            return asm.store(name, rng.choice(["sp", "pool"]), src, self.count << 15)
        if kind < 0.5:
            return asm.load_weights(name, src, **self.options())
        return self.writer(rng.choice(self.buffers), buffer)

    def decoy(self):
        rng, name = self.rng, self.name("decoy")
        dst, src = self.parts(*rng.sample(self.buffers, 2))
        value = rng.choice(_DECOYS)
        if rng.random() < 0.4:
            dtype, bits = rng.choice(
                [("float32", struct.pack("<f", value)), ("int32", b"\xff" * 4)]
            )
            return asm.memset(name, "pool", replace(dst, dtype=dtype), bits, **self.options())
        pointer = replace(src, dims=((1, 1),), dtype="float32")
        first = rng.choice([1.0, pointer])
        return asm.add_scalars(name, "pool", dst, src, first, value, **self.options())

    def noise(self, most):
        rng = self.rng
        makers = [self.decoy, *[lambda: self.reader(rng.choice(self.buffers))] * 4]
        return [rng.choice(makers)() for _ in range(rng.randint(0, most))]

    def view(self, buffer):
        dtype = self.rng.choice(["int32"] * 3 + list(asm.DTYPES))
        start, dims = self.rng.choice(_VIEWS)
        offset = buffer.offset + start * asm.DTYPES[dtype][1]
        return Region(offset, dims, *self.rng.choice(_PARTITIONS), dtype)

    def call(self):
        rng, site = self.rng, self.previous.site + 1 if self.previous else 0
        used = rng.sample(self.buffers, 5)
        inputs, outputs = used[: rng.randint(0, 3)], used[3 : 3 + rng.randint(1, 2)]
        call = Call(site, [*map(self.view, inputs)], [*map(self.view, outputs)])
        call.previous, call.kernel, self.previous = self.previous, rng.choice("fg"), call
        if inputs and rng.random() < 0.25:
            call.outs[0], outputs[0] = call.ins[-1], inputs[-1]
        if call.previous and rng.random() < 0.3:
            call.scratch, call.token = call.previous.scratch, call.previous.token
        elif rng.random() < 0.3:
            call.scratch = replace(call.scratch, first=rng.choice([32, 64, 96]))
        share = rng.choice([0, 0, 0.15, 0.6])
        call.quiet = {marker.name for marker in call.markers() if rng.random() < share}
        before = [self.writer(buffer) for buffer in inputs for _ in range(rng.randint(1, 2))]
        before += [self.reader(buffer) for buffer in outputs if rng.random() < 0.4]
        return [*before, *self.noise(3), call, *self.noise(2), *map(self.reader, outputs)]

    def calls(self, least, most):
        return [item for _ in range(self.rng.randint(least, most)) for item in self.call()]


def random_program(seed, sites_in_loops=False):
    generator = _Generator(seed)
    rng = generator.rng
    source = generator.calls(0, 2) if sites_in_loops else generator.calls(1, 4)
    if sites_in_loops:
        inside = generator.calls(0, 2)
        source.append(Loop(inside + generator.noise(4), rng.randint(1, 3)))
        source += generator.calls(0 if inside else 1, 1)
    while rng.random() < 0.3:
        source += [Loop(generator.noise(8), rng.randint(1, 3)), *generator.noise(4)]
    return Program(
        source,
        jitter=rng.choice([0, 1, 3, 6]),
        seed=seed,
        clears=rng.choice(["all", "each", "pool", "sp"]),
        labelled=rng.random() < 0.5,
    )
