// RUN: gpsimd-opt %s --split-input-file -p simplify-regions | UNCHANGED

// Zero times a negative number is -0.0, which no integer converts to.
irregular.map @negative_zero tiles [8] (%x: int32[1] in [0, 9]) -> (float32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %c = arith.constant -3.0 : f32
  %r = arith.mulf %f, %c : f32
  irregular.yield %r : f32
}

// -----

// An operand may have been rounded already.
irregular.map @rounded_twice tiles [8] (%x: int32[1] in [0, 16777217]) -> (float32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %c = arith.constant 1.0 : f32
  %r = arith.addf %f, %c : f32
  irregular.yield %r : f32
}

// -----

// The product may pass 32 bits.
irregular.map @overflow tiles [8] (%x: int32[1] in [0, 65536]) -> (float32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %r = arith.mulf %f, %f : f32
  irregular.yield %r : f32
}

// -----

// 2^24 + 1 does not come back.
irregular.map @inexact tiles [8] (%x: int32[1] in [0, 16777217]) -> (int32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %r = irregular.round %f
  irregular.yield %r : i32
}

// -----

// As a float, 2^24 + 1 equals 2^24.
irregular.map @compared tiles [8] (%x: int32[1], %y: int32[1] in [0, 16777216]) -> (int32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %g = arith.sitofp %y : i32 to f32
  %same = arith.cmpf oeq, %f, %g : f32
  %r = arith.extui %same : i1 to i32
  irregular.yield %r : i32
}

// -----

// An odd constant sends ties the other way.
irregular.map @odd_magic tiles [8] (%x: int32[1] in [0, 1000]) -> (float32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %half = arith.constant 0.5 : f32
  %magic = arith.constant 12582913.0 : f32
  %a = arith.mulf %f, %half : f32
  %r = arith.addf %a, %magic : f32
  irregular.yield %r : f32
}

// -----

// Below 2^23 the sum keeps its half.
irregular.map @low_magic tiles [8] (%x: int32[1] in [-1, 1000]) -> (float32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %half = arith.constant 0.5 : f32
  %magic = arith.constant 8388608.0 : f32
  %a = arith.mulf %f, %half : f32
  %r = arith.addf %a, %magic : f32
  irregular.yield %r : f32
}

// -----

// 2^24 + 1 is rounded before the 1 is taken away.
irregular.map @minus_one tiles [8] (%x: int32[1] in [0, 16777217]) -> (float32[1]) {
  %f = arith.sitofp %x : i32 to f32
  %one = arith.constant 1.0 : f32
  %r = arith.subf %f, %one : f32
  irregular.yield %r : f32
}
