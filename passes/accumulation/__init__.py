"""Recognising run-time loops that scatter-add lists of (cell, weight) from HBM."""
