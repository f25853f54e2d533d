"""From a kernel written in Python to the `nki` dialect."""
