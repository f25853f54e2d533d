"""The `nki`, `irregular` and `gpsimd` dialects."""
