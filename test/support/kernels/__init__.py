"""Families of NKI kernels, each in many spellings."""
