// RUN: gpsimd-opt %s --split-input-file -p simplify-regions | filecheck %s

// A product of exact integers is rounded once, by its conversion.
irregular.map @product tiles [8] (%x: int32[1] in [0, 31]) -> (float32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %c = arith.constant 1000001.0 : f32
  %r = arith.mulf %f, %c : f32
  irregular.yield %r : f32
}
// CHECK-LABEL: irregular.map @product tiles
// CHECK-NEXT:    %0 = arith.constant 1000001 : i32
// CHECK-NEXT:    %1 = arith.muli %x, %0 : i32
// CHECK-NEXT:    %r = arith.sitofp %1 : i32 to f32
// CHECK-NEXT:    irregular.yield %r : f32

// -----

// Integers up to 2^24 come back as they were.
irregular.map @exact tiles [8] (%x: int32[1] in [-16777216, 16777216]) -> (int32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %r = irregular.round %f
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @exact tiles
// CHECK-NEXT:    irregular.yield %x : i32

// -----

// An unsigned result still saturates at zero.
irregular.map @saturated tiles [8] (%x: int32[1] in [-5, 5]) -> (uint32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %r = irregular.round unsigned %f
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @saturated tiles
// CHECK-NEXT:    %0 = arith.constant 0 : i32
// CHECK-NEXT:    %r = arith.maxsi %x, %0 : i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// A clamp makes any integer exact, since rounding is monotonic.
irregular.map @clamped tiles [8] (%x: int32[1]) -> (int32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %low = arith.constant -1.0 : f32
  %high = arith.constant 9.0 : f32
  %a = arith.maximumf %f, %low : f32
  %b = arith.minimumf %a, %high : f32
  %r = irregular.round %b
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @clamped tiles
// CHECK-NEXT:    %0 = arith.constant -1 : i32
// CHECK-NEXT:    %1 = arith.maxsi %x, %0 : i32
// CHECK-NEXT:    %2 = arith.constant 9 : i32
// CHECK-NEXT:    %r = arith.minsi %1, %2 : i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// One small side is enough for a comparison.
irregular.map @compared tiles [8] (%x: int32[1], %y: int32[1] in [0, 16777215]) -> (int32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %g = arith.sitofp %y : i32 to f32
  %less = arith.cmpf olt, %f, %g : f32
  %r = arith.extui %less : i1 to i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @compared tiles
// CHECK-NEXT:    %less = arith.cmpi slt, %x, %y : i32
// CHECK-NEXT:    %r = arith.extui %less : i1 to i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// Adding 1.5 * 2^23 and taking it away rounds.
irregular.map @magic tiles [8] (%x: int32[1] in [0, 1000]) -> (int32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %half = arith.constant 0.5 : f32
  %magic = arith.constant 12582912.0 : f32
  %a = arith.mulf %f, %half : f32
  %b = arith.addf %a, %magic : f32
  %c = arith.subf %b, %magic : f32
  %r = irregular.round %c
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @magic tiles
// CHECK-NEXT:    %f = arith.sitofp %x : i32 to f32
// CHECK-NEXT:    %half = arith.constant 5.000000e-01 : f32
// CHECK-NEXT:    %a = arith.mulf %f, %half : f32
// CHECK-NEXT:    %r = irregular.round %a
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// Taking 0 away rounds nothing more, and the clamp leaves only integers that were not rounded.
irregular.map @minus_zero tiles [8] (%x: int32[1] in [0, 99999999]) -> (int32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %zero = arith.constant 0.0 : f32
  %last = arith.constant 999.0 : f32
  %a = arith.subf %f, %zero : f32
  %b = arith.minimumf %a, %last : f32
  %r = irregular.round %b
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @minus_zero tiles
// CHECK-NOT:     f32
// CHECK:         arith.minsi %x
