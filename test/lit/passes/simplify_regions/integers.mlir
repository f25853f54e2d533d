// RUN: gpsimd-opt %s --split-input-file -p simplify-regions | filecheck %s

// A range that holds one number is a constant.
irregular.map @known tiles [8] (%x: int32[1] in [16, 31]) -> (int32[1]) {
  %c = arith.constant 4 : i32
  %r = arith.shrui %x, %c : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @known tiles
// CHECK-NEXT:    %r = arith.constant 1 : i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// Each lane folds to a constant of its own.
irregular.map @known_lanes tiles [8] (%x: int32[1]) -> (int32[2]) {
  %c = irregular.constant [2, 3] : i32
  %r = arith.muli %c, %c : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @known_lanes tiles
// CHECK-NEXT:    %r = irregular.constant [4, 9] : i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// Zeros of different signs are different constants.
irregular.map @signed_zeros tiles [8] (%x: int32[1]) -> (float32[2], float32[2]) {
  %a = irregular.constant [0.0, 1.0] : f32
  %b = irregular.constant [-0.0, 1.0] : f32
  irregular.yield %a, %b : f32, f32
}
// CHECK-LABEL: irregular.map @signed_zeros tiles
// CHECK-NEXT:    %a = irregular.constant [0.0, 1.0] : f32
// CHECK-NEXT:    %b = irregular.constant [-0.0, 1.0] : f32
// CHECK-NEXT:    irregular.yield %a, %b : f32, f32

// -----

// Constants go to the right.
irregular.map @commuted tiles [8] (%x: int32[1]) -> (int32[1]) {
  %c = arith.constant 3 : i32
  %r = arith.addi %c, %x : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @commuted tiles
// CHECK-NEXT:    %c = arith.constant 3 : i32
// CHECK-NEXT:    %r = arith.addi %x, %c : i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// Neutral operands go, and so does a mask that covers the range.
irregular.map @neutral tiles [8] (%x: int32[1] in [0, 255]) -> (int32[1]) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %mask = arith.constant 255 : i32
  %a = arith.addi %x, %zero : i32
  %b = arith.muli %a, %one : i32
  %r = arith.andi %b, %mask : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @neutral tiles
// CHECK-NEXT:    irregular.yield %x : i32

// -----

// A power of two is a shift.
irregular.map @shift tiles [8] (%x: int32[1]) -> (int32[1]) {
  %c = arith.constant 8 : i32
  %r = arith.muli %x, %c : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @shift tiles
// CHECK-NEXT:    %0 = arith.constant 3 : i32
// CHECK-NEXT:    %r = arith.shli %x, %0 : i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// A constant that is added and taken away again goes, though the sum became an OR.
irregular.map @cancelled tiles [8] (%x: int32[1] in [0, 255]) -> (int32[1]) {
  %c = arith.constant 256 : i32
  %a = arith.addi %x, %c : i32
  %r = arith.subi %a, %c : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @cancelled tiles
// CHECK-NEXT:    irregular.yield %x : i32

// -----

// A sum without carries is an OR.
irregular.map @disjoint tiles [8] (%x: int32[1], %y: int32[1] in [0, 15]) -> (int32[1]) {
  %c = arith.constant 4 : i32
  %a = arith.shli %x, %c : i32
  %r = arith.addi %a, %y : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @disjoint tiles
// CHECK-NEXT:    %c = arith.constant 4 : i32
// CHECK-NEXT:    %a = arith.shli %x, %c : i32
// CHECK-NEXT:    %r = arith.ori %a, %y : i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// Ranges that only touch decide a maximum.
irregular.map @extreme tiles [8] (%x: int32[1] in [-5, 3], %y: int32[1] in [3, 9]) -> (int32[1]) {
  %r = arith.maxsi %x, %y : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @extreme tiles
// CHECK-NEXT:    irregular.yield %y : i32

// -----

// A known condition decides a choice.
irregular.map @chosen tiles [8] (%x: int32[1] in [0, 2], %y: int32[1] in [3, 9]) -> (int32[1]) {
  %less = arith.cmpi slt, %x, %y : i32
  %r = arith.select %less, %x, %y : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @chosen tiles
// CHECK-NEXT:    irregular.yield %x : i32

// -----

// An index in range needs no check.
irregular.map @in_bounds tiles [8] (%x: int32[1] in [0, 9]) -> (int32[1]) {
  %r = irregular.checked_index %x below 10
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @in_bounds tiles
// CHECK-NEXT:    irregular.yield %x : i32

// -----

// Conversions that undo each other go.
irregular.map @round_trips tiles [8] (%x: int32[1]) -> (int32[1]) {
  %wide = arith.extui %x : i32 to i64
  %word = arith.trunci %wide : i64 to i32
  %float = arith.bitcast %word : i32 to f32
  %r = arith.bitcast %float : f32 to i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @round_trips tiles
// CHECK-NEXT:    irregular.yield %x : i32

// -----

// A mask that is tested is the comparison that made it.
irregular.map @truth tiles [8] (%x: int32[1], %y: int32[1]) -> (int32[1]) {
  %zero = arith.constant 0 : i32
  %less = arith.cmpi slt, %x, %y : i32
  %mask = arith.extui %less : i1 to i32
  %set = arith.cmpi ne, %mask, %zero : i32
  %r = arith.select %set, %x, %y : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @truth tiles
// CHECK-NEXT:    %less = arith.cmpi slt, %x, %y : i32
// CHECK-NEXT:    %r = arith.select %less, %x, %y : i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// The mask clears only what the shift drops anyway.
// CHECK-LABEL: @mask_of_lost_bits
// CHECK-NOT:     arith.andi
// CHECK:         arith.shli %x
irregular.map @mask_of_lost_bits tiles [8] (%x: int32[1]) -> (int32[1]) {
  %mask = arith.constant 255 : i32
  %count = arith.constant 24 : i32
  %byte = arith.andi %x, %mask : i32
  %r = arith.shli %byte, %count : i32
  irregular.yield %r : i32
}

// -----

// A negative number is a large one without its sign.
irregular.map @range_test tiles [8] (%x: int32[1], %n: int32[1] in [0, 99]) -> (int32[1]) {
  %zero = arith.constant 0 : i32
  %above = arith.cmpi sge, %x, %zero : i32
  %below = arith.cmpi slt, %x, %n : i32
  %a = arith.extui %above : i1 to i32
  %b = arith.extui %below : i1 to i32
  %r = arith.muli %b, %a : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @range_test tiles
// CHECK-NEXT:    [[INSIDE:%.*]] = arith.cmpi ult, %x, %n : i32
// CHECK-NEXT:    %r = arith.extui [[INSIDE]] : i1 to i32

// -----

irregular.map @closed_range_test tiles [8] (%x: int32[1], %n: int32[1] in [0, 99]) -> (int32[1]) {
  %zero = arith.constant 0 : i32
  %above = arith.cmpi sge, %x, %zero : i32
  %below = arith.cmpi sle, %x, %n : i32
  %a = arith.extui %above : i1 to i32
  %b = arith.extui %below : i1 to i32
  %r = arith.andi %a, %b : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @closed_range_test tiles
// CHECK-NEXT:    arith.cmpi ule, %x, %n : i32
