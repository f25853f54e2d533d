import nki
from nki.isa.constants import engine

vector_engine = engine.vector


def _logging(name):
    def instruction(*positional, **keywords):
        nki.traces[-1].append((name, keywords))

    return instruction


dma_copy = _logging("dma_copy")
newly_added = _logging("newly_added")
memset = _logging("memset")
tensor_copy = _logging("tensor_copy")
tensor_copy_predicated = _logging("tensor_copy_predicated")
tensor_scalar = _logging("tensor_scalar")
tensor_tensor = _logging("tensor_tensor")
