// RUN: gpsimd-opt %s --split-input-file -p chunk-wide-regions | UNCHANGED

// Narrow maps are never cut.
irregular.map @narrow tiles [1] (%v: int32[256]) -> (int32[256]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}

// -----

// A row fits, and every core has one.
irregular.map @fits tiles [8] (%v: int32[512]) -> (int32[512]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}

// -----

// Lane 300 would land in another chunk.
irregular.map @across tiles [1] (%v: int32[1024]) -> (int32[1]) {
  %r = irregular.take %v[300]
  irregular.yield %r : i32
}
