"""IR to artefacts: C++, NKI source and the plan."""
