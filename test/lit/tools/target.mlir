// A module's target is checked as a target file is.

// DEFINE: %{with} = sh -c 'echo "builtin.module attributes {gpsimd.target = $1} {}" | gpsimd-opt 2>&1; echo "exit $?"' --

// RUN: %{with} '{name = "slow", timing.marker_ns = 200.0}' | filecheck %s --check-prefix VALID
// VALID: gpsimd.target = {name = "slow", timing.marker_ns = 2
// VALID: exit 0

// RUN: %{with} '{timing.vector_ghz = 0}' | filecheck %s --check-prefix ZERO
// ZERO: {{^}}error: {{.*}} in gpsimd.target: expected {{.*}} as timing.vector_ghz, which times are divided by, found 0
// ZERO: exit 2

// RUN: %{with} '{timing.marker_ns = true}' | filecheck %s --check-prefix TYPE
// TYPE: expected a number as timing.marker_ns, found True
// TYPE: exit 2

// RUN: %{with} '{timing.marker = 1}' | filecheck %s --check-prefix KEY
// KEY: did you mean 'timing.marker_ns'?
// KEY: exit 2
