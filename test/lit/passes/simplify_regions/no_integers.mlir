// RUN: gpsimd-opt %s --split-input-file -p simplify-regions | UNCHANGED

// The range still holds two numbers.
irregular.map @unknown tiles [8] (%x: int32[1] in [16, 32]) -> (int32[1]) {
  %c = arith.constant 4 : i32
  %r = arith.shrui %x, %c : i32
  irregular.yield %r : i32
}

// -----

// A difference does not commute, and a zero on its left is not neutral.
irregular.map @negated tiles [8] (%x: int32[1]) -> (int32[1]) {
  %c = arith.constant 0 : i32
  %r = arith.subi %c, %x : i32
  irregular.yield %r : i32
}

// -----

// One value has a bit outside the mask.
irregular.map @mask tiles [8] (%x: int32[1] in [0, 256]) -> (int32[1]) {
  %c = arith.constant 255 : i32
  %r = arith.andi %x, %c : i32
  irregular.yield %r : i32
}

// -----

// The factor is neutral in one lane only, and a different power of two in the other.
irregular.map @factors tiles [8] (%x: int32[1]) -> (int32[2]) {
  %c = irregular.constant [1, 2] : i32
  %r = arith.muli %x, %c : i32
  irregular.yield %r : i32
}

// -----

// Six is no power of two.
irregular.map @six tiles [8] (%x: int32[1]) -> (int32[1]) {
  %c = arith.constant 6 : i32
  %r = arith.muli %x, %c : i32
  irregular.yield %r : i32
}

// -----

// An OR with a bit that may be set already is no sum.
irregular.map @not_cancelled tiles [8] (%x: int32[1] in [0, 256]) -> (int32[1]) {
  %c = arith.constant 256 : i32
  %a = arith.ori %x, %c : i32
  %r = arith.subi %a, %c : i32
  irregular.yield %r : i32
}

// -----

// The sum may carry.
irregular.map @carry tiles [8] (%x: int32[1], %y: int32[1] in [0, 16]) -> (int32[1]) {
  %c = arith.constant 4 : i32
  %a = arith.shli %x, %c : i32
  %r = arith.addi %a, %y : i32
  irregular.yield %r : i32
}

// -----

// The ranges cross by one.
irregular.map @crossing tiles [8] (%x: int32[1] in [-5, 4], %y: int32[1] in [3, 9]) -> (int32[1]) {
  %r = arith.maxsi %x, %y : i32
  irregular.yield %r : i32
}

// -----

// Read as unsigned, a negative number is the larger.
irregular.map @unsigned tiles [8] (%x: int32[1] in [-5, 3], %y: int32[1] in [3, 9]) -> (int32[1]) {
  %r = arith.maxui %x, %y : i32
  irregular.yield %r : i32
}

// -----

// The two may be equal.
irregular.map @undecided tiles [8] (%x: int32[1] in [0, 3], %y: int32[1] in [3, 9]) -> (int32[1]) {
  %less = arith.cmpi slt, %x, %y : i32
  %r = arith.select %less, %x, %y : i32
  irregular.yield %r : i32
}

// -----

// Each check can fail, so it stays although nothing uses it.
irregular.map @checks tiles [8] (%x: int32[1] in [0, 10], %y: int32[1] in [-1, 9]) -> (int32[1]) {
  %a = irregular.checked_index %x below 10
  %b = irregular.checked_index %y below 10
  irregular.yield %x : i32
}

// -----

// Truncating first loses bits.
irregular.map @lossy tiles [8] (%x: int32[1]) -> (int32[1]) {
  %byte = arith.trunci %x : i32 to i8
  %r = arith.extui %byte : i8 to i32
  irregular.yield %r : i32
}

// -----

// The test is for a clear mask.
irregular.map @untruth tiles [8] (%x: int32[1], %y: int32[1]) -> (int32[1]) {
  %zero = arith.constant 0 : i32
  %less = arith.cmpi slt, %x, %y : i32
  %mask = arith.extui %less : i1 to i32
  %clear = arith.cmpi eq, %mask, %zero : i32
  %r = arith.select %clear, %x, %y : i32
  irregular.yield %r : i32
}

// -----

// Bit 8 would survive the shift.
irregular.map @mask_of_a_kept_bit tiles [8] (%x: int32[1]) -> (int32[1]) {
  %mask = arith.constant 255 : i32
  %count = arith.constant 23 : i32
  %byte = arith.andi %x, %mask : i32
  %r = arith.shli %byte, %count : i32
  irregular.yield %r : i32
}

// -----

// Without its sign, an end of -1 would let everything in.
irregular.map @negative_end tiles [8] (%x: int32[1], %n: int32[1] in [-1, 99]) -> (int32[1]) {
  %zero = arith.constant 0 : i32
  %above = arith.cmpi sge, %x, %zero : i32
  %below = arith.cmpi slt, %x, %n : i32
  %a = arith.extui %above : i1 to i32
  %b = arith.extui %below : i1 to i32
  %r = arith.muli %a, %b : i32
  irregular.yield %r : i32
}
