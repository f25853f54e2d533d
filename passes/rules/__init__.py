"""Exact rewrites of the body of a map, shared by the passes that simplify and raise it."""
