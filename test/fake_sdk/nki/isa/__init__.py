import nki
from nki.isa.constants import engine

vector_engine = engine.vector


def _logging(name):
    def instruction(*positional, **keywords):
        nki.traces[-1].append((name, keywords))

    return instruction


dma_copy = _logging("dma_copy")
exponential = _logging("exponential")
memset = _logging("memset")
tensor_scalar = _logging("tensor_scalar")
