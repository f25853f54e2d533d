"""A static happens-before checker: it finds hangs and races, or says what it cannot prove."""

from gpsimd_compiler.neff.checker.comparison import regressions
from gpsimd_compiler.neff.checker.findings import Finding, Report, SlotRef
from gpsimd_compiler.neff.checker.safety import check, hangs

__all__ = ["Finding", "Report", "SlotRef", "check", "hangs", "regressions"]
