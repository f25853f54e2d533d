// RUN: gpsimd-opt %s --split-input-file -p chunk-wide-regions | filecheck %s

// One row is cut until every core has a piece.
irregular.map @one_row tiles [1] (%v: int32[1024]) -> (int32[1024]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
// CHECK:       irregular.map @one_row tiles [1] chunks 8 (%v: int32[128]) -> (int32[128])

// -----

// A row that is too long for the stack is cut although all cores are busy.
irregular.map @long_rows tiles [128] (%v: int32[16384]) -> (int32[16384]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
// CHECK:       irregular.map @long_rows tiles [128] chunks {{[0-9]+}}
