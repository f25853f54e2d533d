from dataclasses import dataclass, field, replace
from enum import Enum

int32, float32, uint8 = "int32", "float32", "uint8"


class MemoryRegion(Enum):
    sbuf = "sbuf"
    shared_hbm = "shared_hbm"


sbuf, shared_hbm = MemoryRegion
subtract, multiply, maximum = "subtract", "multiply", "maximum"
right_shift, bitwise_and = "right_shift", "bitwise_and"


@dataclass(frozen=True)
class NkiTensor:
    """Two-dimensional."""

    shape: tuple
    strides: tuple
    offset: int
    dtype: str
    buffer: MemoryRegion
    memory: object = field(default_factory=object, compare=False)
    """What all views of one allocation share."""

    def get_pattern(self):
        return [list(pair) for pair in zip(self.strides, self.shape, strict=True)]

    def ap(self, pattern, offset=0, vector_offset=None):
        strides, shape = zip(*pattern, strict=True)
        return replace(self, shape=shape, strides=strides, offset=self.offset + offset)

    def __getitem__(self, key):
        key = key if isinstance(key, tuple) else (key, slice(None))
        rows, columns = (range(size)[part] for size, part in zip(self.shape, key, strict=True))
        offset = self.offset + rows.start * self.strides[0] + columns.start * self.strides[1]
        return replace(self, shape=(len(rows), len(columns)), offset=offset)


def ndarray(shape, dtype, buffer=sbuf):
    return NkiTensor(shape, (shape[1], 1), 0, dtype, buffer)


def is_sbuf(buffer):
    return buffer is sbuf


def fori_loop(lower, upper, body_fun):
    body_fun(None)


def add(x, y):
    raise NotImplementedError("AWS's nl.add was called")
