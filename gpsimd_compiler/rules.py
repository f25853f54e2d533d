"""What a user's own pass may rely on. Like the package's own `__all__`, it stays as it is."""

from gpsimd_compiler.dialects import irregular
from gpsimd_compiler.passes.analysis.body_ranges import literal_values
from gpsimd_compiler.passes.maps.builder import BodyBuilder
from gpsimd_compiler.passes.rules.driver import rewrite_maps
from gpsimd_compiler.passes.simplify_regions import SIMPLIFICATIONS

__all__ = ["SIMPLIFICATIONS", "BodyBuilder", "irregular", "literal_values", "rewrite_maps"]
