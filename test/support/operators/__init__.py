"""Operators that are built and run apart from any kernel."""
