// RUN: gpsimd-opt %s --split-input-file -p expand-wide-arithmetic | filecheck %s

// A word times a wide constant takes three multiplications.
irregular.map @product tiles [8] (%x: int32[1]) -> (int32[1], int32[1]) {
  %wide = arith.extui %x : i32 to i64
  %c = arith.constant 12884901893 : i64
  %w = arith.muli %wide, %c : i64
  %c32 = arith.constant 32 : i64
  %top = arith.shrui %w, %c32 : i64
  %low = arith.trunci %w : i64 to i32
  %high = arith.trunci %top : i64 to i32
  irregular.yield %low, %high : i32, i32
}
// CHECK-LABEL: irregular.map @product tiles
// CHECK-NEXT:    %c_low = arith.constant 5 : i32
// CHECK-NEXT:    %c_high = arith.constant 3 : i32
// CHECK-NEXT:    %0 = gpsimd.mulhi %x, %c_low
// CHECK-NEXT:    %1 = arith.muli %x, %c_high : i32
// CHECK-NEXT:    %low = arith.muli %x, %c_low : i32
// CHECK-NEXT:    %high = arith.addi %0, %1 : i32
// CHECK-NEXT:    irregular.yield %low, %high : i32, i32

// -----

// A sum carries.
irregular.map @sum tiles [8] (%x: int32[1], %y: int32[1]) -> (int32[1], int32[1]) {
  %wide = arith.extui %x : i32 to i64
  %other = arith.extui %y : i32 to i64
  %w = arith.addi %wide, %other : i64
  %c32 = arith.constant 32 : i64
  %top = arith.shrui %w, %c32 : i64
  %low = arith.trunci %w : i64 to i32
  %high = arith.trunci %top : i64 to i32
  irregular.yield %low, %high : i32, i32
}
// CHECK-LABEL: irregular.map @sum tiles
// CHECK-NEXT:    %low = arith.addi %x, %y : i32
// CHECK-NEXT:    %0 = arith.cmpi ult, %low, %x : i32
// CHECK-NEXT:    %high = arith.extui %0 : i1 to i32
// CHECK-NEXT:    irregular.yield %low, %high : i32, i32

// -----

// A shift crosses the words.
irregular.map @shift tiles [8] (%x: int32[1]) -> (int32[1], int32[1]) {
  %wide = arith.extui %x : i32 to i64
  %c = arith.constant 7 : i64
  %w = arith.shli %wide, %c : i64
  %c32 = arith.constant 32 : i64
  %top = arith.shrui %w, %c32 : i64
  %low = arith.trunci %w : i64 to i32
  %high = arith.trunci %top : i64 to i32
  irregular.yield %low, %high : i32, i32
}
// CHECK-LABEL: irregular.map @shift tiles
// CHECK-NEXT:    %0 = arith.constant 25 : i32
// CHECK-NEXT:    %high = arith.shrui %x, %0 : i32
// CHECK-NEXT:    %1 = arith.constant 7 : i32
// CHECK-NEXT:    %low = arith.shli %x, %1 : i32
// CHECK-NEXT:    irregular.yield %low, %high : i32, i32

// -----

// A remainder takes five multiplications and no branch.
irregular.map @remainder tiles [8] (%x: int32[1], %y: int32[1]) -> (int32[1]) {
  %wide = arith.extui %x : i32 to i64
  %c32 = arith.constant 32 : i64
  %p = arith.constant 16000057 : i64
  %other = arith.extui %y : i32 to i64
  %top = arith.shli %other, %c32 : i64
  %w = arith.ori %top, %wide : i64
  %rest = arith.remui %w, %p : i64
  %r = arith.trunci %rest : i64 to i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @remainder tiles
// CHECK-NEXT:    %wrap_low = arith.constant 1636566493 : i32
// CHECK-NEXT:    %wrap_high = arith.constant -1866162011 : i32
// CHECK-NEXT:    %0 = arith.muli %y, %wrap_high : i32
// CHECK-NEXT:    %1 = gpsimd.mulhi %y, %wrap_low
// CHECK-NEXT:    %2 = gpsimd.mulhi %x, %wrap_high
// CHECK-NEXT:    %inverse = arith.constant 269 : i32
// CHECK-NEXT:    %3 = arith.muli %x, %inverse : i32
// CHECK-NEXT:    %4 = arith.addi %0, %1 : i32
// CHECK-NEXT:    %5 = arith.addi %4, %2 : i32
// CHECK-NEXT:    %fraction = arith.subi %3, %5 : i32
// CHECK-NEXT:    %modulus = arith.constant 16000057 : i32
// CHECK-NEXT:    %remainder = gpsimd.mulhi %fraction, %modulus
// CHECK-NEXT:    irregular.yield %remainder : i32
