// RUN: gpsimd-opt %s --split-input-file -p expand-wide-arithmetic | UNCHANGED

// Arithmetic on words stays as it is.
irregular.map @narrow tiles [8] (%x: int32[1], %y: int32[1]) -> (int32[1]) {
  %a = arith.muli %x, %y : i32
  %r = arith.addi %a, %y : i32
  irregular.yield %r : i32
}
