// RUN: not gpsimd-opt %s -p expand-wide-arithmetic 2>&1 | filecheck %s

// The fraction is not precise enough for a divisor above 2^30.
irregular.map @large tiles [8] (%x: int32[1]) -> (int32[1]) {
  %wide = arith.extui %x : i32 to i64
  %p = arith.constant 1073741825 : i64
  %rest = arith.remui %wide, %p : i64 loc("hash.py":7:0)
  %r = arith.trunci %rest : i64 to i32
  irregular.yield %r : i32
}
// CHECK: error: hash.py:7: this 64-bit arith.remui has no 32-bit expansion
