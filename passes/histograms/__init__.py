"""Recognising counts of integer keys, for `raise-histograms`."""
