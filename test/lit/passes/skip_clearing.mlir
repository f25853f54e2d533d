// RUN: gpsimd-opt %s -p skip-clearing | filecheck %s
// RUN: gpsimd-opt %s -p skip-clearing -t gpsimd-plan | filecheck %s --check-prefix=PLAN

// Cores that never meet need no scratch. The steps stay, for a reader that does not know the key.
gpsimd.operator @alone ins() outs(%out: !nki.tensor<int32[8, 1], sbuf>) {
  %core = gpsimd.core
}
nki.kernel @f() {
  nki.assume "uncleared-scratch"
  %a = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  gpsimd.call @alone ins() outs(%a)
  nki.return None
}
// CHECK: gpsimd.call @alone ins() outs(%a) {needs_scratch = {{.*}}false
// PLAN: "action": "zero_scratch"
// PLAN: "needs_scratch": false
// PLAN: "unproven": ["uncleared-scratch"]
// PLAN: "operators_sha256": "{{[0-9a-f]+}}"
