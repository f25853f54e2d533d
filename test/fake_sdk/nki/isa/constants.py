from enum import Enum


class engine(Enum):
    unknown = 0
    gpsimd = 3
    vector = 5
