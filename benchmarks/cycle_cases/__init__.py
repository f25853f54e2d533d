"""Operators whose cycles are compared: generated ones, and ones that were timed on a device."""
