// RUN: gpsimd-opt %s --split-input-file -p raise-limbs | UNCHANGED

// The carry is dropped.
irregular.map @dropped_carry tiles [8] (%x: uint32[1], %y: uint32[1]) -> (uint32[1]) {
  %mask = arith.constant 65535 : i32
  %half = arith.constant 16 : i32
  %x0 = arith.andi %x, %mask : i32
  %x1 = arith.shrui %x, %half : i32
  %y0 = arith.andi %y, %mask : i32
  %y1 = arith.shrui %y, %half : i32
  %low = arith.addi %x0, %y0 : i32
  %high = arith.addi %x1, %y1 : i32
  %digit = arith.andi %low, %mask : i32
  %top = arith.shli %high, %half : i32
  %r = arith.ori %digit, %top : i32
  irregular.yield %r : i32
}

// -----

// The carry is taken one bit too low.
irregular.map @misplaced_carry tiles [8] (%x: uint32[1], %y: uint32[1]) -> (uint32[1]) {
  %mask = arith.constant 65535 : i32
  %half = arith.constant 16 : i32
  %x0 = arith.andi %x, %mask : i32
  %x1 = arith.shrui %x, %half : i32
  %y0 = arith.andi %y, %mask : i32
  %y1 = arith.shrui %y, %half : i32
  %low = arith.addi %x0, %y0 : i32
  %less = arith.constant 15 : i32
  %carry = arith.shrui %low, %less : i32
  %sum = arith.addi %x1, %y1 : i32
  %high = arith.addi %carry, %sum : i32
  %digit = arith.andi %low, %mask : i32
  %top = arith.shli %high, %half : i32
  %r = arith.ori %digit, %top : i32
  irregular.yield %r : i32
}

// -----

// One partial product has the wrong limb.
irregular.map @wrong_partial_product tiles [8] (%x: uint32[1], %y: uint32[1]) -> (uint32[1], uint32[1]) {
  %mask = arith.constant 65535 : i32
  %half = arith.constant 16 : i32
  %x0 = arith.andi %x, %mask : i32
  %x1 = arith.shrui %x, %half : i32
  %y0 = arith.andi %y, %mask : i32
  %y1 = arith.shrui %y, %half : i32
  %p00 = arith.muli %x0, %y0 : i32
  %p10 = arith.muli %x1, %y0 : i32
  %p01 = arith.muli %x0, %x1 : i32
  %p11 = arith.muli %x1, %y1 : i32
  %c0 = arith.shrui %p00, %half : i32
  %t = arith.addi %p10, %c0 : i32
  %t0 = arith.andi %t, %mask : i32
  %t1 = arith.shrui %t, %half : i32
  %u = arith.addi %p01, %t0 : i32
  %u1 = arith.shrui %u, %half : i32
  %s = arith.addi %p11, %t1 : i32
  %high = arith.addi %s, %u1 : i32
  %digit = arith.andi %p00, %mask : i32
  %top = arith.shli %u, %half : i32
  %low = arith.ori %digit, %top : i32
  irregular.yield %high, %low : i32, i32
}

// -----

// The sum may pass 2**24, and is rounded.
irregular.map @rounded_sum tiles [8] (%x: uint32[1], %y: uint32[1]) -> (uint32[1]) {
  %mask = arith.constant 33554431 : i32
  %wide = arith.constant 25 : i32
  %x0 = arith.andi %x, %mask : i32
  %x1 = arith.shrui %x, %wide : i32
  %y0 = arith.andi %y, %mask : i32
  %y1 = arith.shrui %y, %wide : i32
  %exact = arith.addi %x0, %y0 : i32
  %float = arith.sitofp %exact : i32 to f32
  %low = irregular.round %float
  %carry = arith.shrui %low, %wide : i32
  %sum = arith.addi %x1, %y1 : i32
  %high = arith.addi %carry, %sum : i32
  %digit = arith.andi %low, %mask : i32
  %top = arith.shli %high, %wide : i32
  %r = arith.ori %digit, %top : i32
  irregular.yield %r : i32
}
