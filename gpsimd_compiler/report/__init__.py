"""Showing results: in words, as a page and as a trace."""

from gpsimd_compiler.report.words import COLUMNS, decisions, summary, verdict

__all__ = ["COLUMNS", "decisions", "summary", "verdict"]
