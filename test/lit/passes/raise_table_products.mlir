// RUN: gpsimd-opt %s --split-input-file -p raise-table-products | filecheck %s

// Both words of `row * 7000000000` come from one multiplication. The check stays.
irregular.table @t : !nki.tensor<uint32[4, 2], hbm> = [0, 0, 2705032704, 1, 1115098112, 3, 3820130816, 4]
irregular.map @words tiles [8] (%x: int32[1]) -> (int32[2]) {
  %i = irregular.checked_index %x below 4
  %row = irregular.lookup @t[%i] : i32
  irregular.yield %row : i32
}
// CHECK:       builtin.module
// CHECK-NOT:   irregular.table
// CHECK:       irregular.map @words tiles
// CHECK-NEXT:    %i = irregular.checked_index %x below 4
// CHECK-NEXT:    %factor = arith.constant 7000000000 : i64
// CHECK-NEXT:    %0 = arith.extui %i : i32 to i64
// CHECK-NEXT:    %1 = arith.muli %0, %factor : i64
// CHECK-NEXT:    %2 = arith.trunci %1 : i64 to i32
// CHECK-NEXT:    %3 = arith.constant 32 : i64
// CHECK-NEXT:    %4 = arith.shrui %1, %3 : i64
// CHECK-NEXT:    %5 = arith.trunci %4 : i64 to i32
// CHECK-NEXT:    %row = irregular.take %2[0], %5[0]
// CHECK-NEXT:    irregular.yield %row : i32

// -----

// Only the column that is used is computed. It is `row * 5 + 100`.
irregular.table @t : !nki.tensor<uint32[4, 2], hbm> = [0, 100, 3, 105, 6, 110, 9, 115]
irregular.map @one_column tiles [8] (%x: int32[1]) -> (int32[1]) {
  %i = irregular.checked_index %x below 4
  %row = irregular.lookup @t[%i] : i32
  %r = irregular.take %row[1]
  irregular.yield %r : i32
}
// CHECK:       builtin.module
// CHECK-NOT:   irregular.table
// CHECK:       irregular.map @one_column tiles
// CHECK-NEXT:    %i = irregular.checked_index %x below 4
// CHECK-NEXT:    %factor = arith.constant 5 : i64
// CHECK-NEXT:    %0 = arith.extui %i : i32 to i64
// CHECK-NEXT:    %1 = arith.muli %0, %factor : i64
// CHECK-NEXT:    %addend = arith.constant 100 : i64
// CHECK-NEXT:    %2 = arith.addi %1, %addend : i64
// CHECK-NEXT:    %3 = arith.trunci %2 : i64 to i32
// CHECK-NEXT:    %r = irregular.take %3[0]
// CHECK-NEXT:    irregular.yield %r : i32
