"""Reading, checking and injecting compiled NEFFs; see docs/neff.md. Nothing here needs xDSL."""
