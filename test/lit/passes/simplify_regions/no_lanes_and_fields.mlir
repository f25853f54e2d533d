// RUN: gpsimd-opt %s --split-input-file -p simplify-regions | UNCHANGED

// The lanes are reordered, or some are left out.
irregular.map @not_identity tiles [8] (%x: int32[3]) -> (int32[3], int32[2]) {
  %a = irregular.take %x[0, 2, 1]
  %b = irregular.take %x[0, 1]
  irregular.yield %a, %b : i32, i32
}

// -----

// Arithmetic stands between the takes.
irregular.map @separated tiles [8] (%x: int32[2]) -> (int32[2]) {
  %a = irregular.take %x[1, 0]
  %b = arith.muli %a, %x : i32
  %r = irregular.take %b[1, 0]
  irregular.yield %r : i32
}

// -----

// The digits are swapped.
irregular.map @swapped tiles [8] (%x: int32[1]) -> (int32[1]) {
  %four = arith.constant 4 : i32
  %mask = arith.constant 15 : i32
  %top = arith.shrui %x, %four : i32
  %upper = arith.andi %top, %mask : i32
  %lower = arith.andi %x, %mask : i32
  %moved = arith.shli %lower, %four : i32
  %r = arith.ori %moved, %upper : i32
  irregular.yield %r : i32
}

// -----

// The digits come from different words.
irregular.map @two_words tiles [8] (%x: int32[1], %y: int32[1]) -> (int32[1]) {
  %four = arith.constant 4 : i32
  %mask = arith.constant 15 : i32
  %top = arith.shrui %x, %four : i32
  %upper = arith.andi %top, %mask : i32
  %lower = arith.andi %y, %mask : i32
  %moved = arith.shli %upper, %four : i32
  %r = arith.ori %moved, %lower : i32
  irregular.yield %r : i32
}

// -----

// The digits come from different lanes.
irregular.map @two_lanes tiles [8] (%x: int32[2]) -> (int32[3]) {
  %four = arith.constant 4 : i32
  %mask = arith.constant 15 : i32
  %top = arith.shrui %x, %four : i32
  %upper = arith.andi %top, %mask : i32
  %lower = arith.andi %x, %mask : i32
  %uppers = irregular.take %upper[0, 0, 1]
  %lowers = irregular.take %lower[0, 1, 1]
  %moved = arith.shli %uppers, %four : i32
  %r = arith.ori %moved, %lowers : i32
  irregular.yield %r : i32
}
