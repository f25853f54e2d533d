// RUN: gpsimd-opt %s --split-input-file -p simplify-regions | filecheck %s

// A take of a take is one take.
irregular.map @composed tiles [8] (%x: int32[3], %y: int32[1]) -> (int32[2]) {
  %a = irregular.take %x[2, 1], %y[0]
  %r = irregular.take %a[2, 0]
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @composed tiles
// CHECK-NEXT:    %r = irregular.take %y[0], %x[2]
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// All lanes in order, or copies of the only one, are the value itself.
irregular.map @identity tiles [8] (%x: int32[2], %y: int32[1]) -> (int32[2], int32[3]) {
  %a = irregular.take %x[0, 1]
  %b = irregular.take %y[0, 0, 0]
  irregular.yield %a, %b : i32, i32
}
// CHECK-LABEL: irregular.map @identity tiles
// CHECK-NEXT:    irregular.yield %x, %y : i32, i32

// -----

// Neighbouring digits are one field.
irregular.map @rejoined tiles [8] (%x: int32[1]) -> (int32[1]) {
  %four = arith.constant 4 : i32
  %mask = arith.constant 15 : i32
  %top = arith.shrui %x, %four : i32
  %upper = arith.andi %top, %mask : i32
  %lower = arith.andi %x, %mask : i32
  %moved = arith.shli %upper, %four : i32
  %r = arith.ori %moved, %lower : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @rejoined tiles
// CHECK-NEXT:    %0 = arith.constant 255 : i32
// CHECK-NEXT:    %r = arith.andi %x, %0 : i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// They still are after each was copied to the same lanes.
irregular.map @fanned_out tiles [8] (%x: int32[2]) -> (int32[3]) {
  %four = arith.constant 4 : i32
  %mask = arith.constant 15 : i32
  %top = arith.shrui %x, %four : i32
  %upper = arith.andi %top, %mask : i32
  %lower = arith.andi %x, %mask : i32
  %uppers = irregular.take %upper[0, 0, 1]
  %lowers = irregular.take %lower[0, 0, 1]
  %moved = arith.shli %uppers, %four : i32
  %r = arith.ori %moved, %lowers : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @fanned_out tiles
// CHECK-NEXT:    %0 = irregular.take %x[0, 0, 1]
// CHECK-NEXT:    %1 = arith.constant 255 : i32
// CHECK-NEXT:    %r = arith.andi %0, %1 : i32
// CHECK-NEXT:    irregular.yield %r : i32
