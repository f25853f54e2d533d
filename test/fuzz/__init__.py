"""A differential fuzzer for the compiler. `PYTHONPATH=test python -m fuzz --help` runs it."""
