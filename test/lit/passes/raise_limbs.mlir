// RUN: gpsimd-opt %s --split-input-file -p raise-limbs | filecheck %s

// The carry between two halves cancels.
// CHECK-LABEL: @sum
// CHECK-SAME:    raised = #nki.literal<[limbs]>
// CHECK-NEXT:    %[[SUM:.*]] = arith.addi %x, %y : i32
// CHECK-NEXT:    irregular.yield %[[SUM]]
irregular.map @sum tiles [8] (%x: uint32[1], %y: uint32[1]) -> (uint32[1]) {
  %mask = arith.constant 65535 : i32
  %half = arith.constant 16 : i32
  %x0 = arith.andi %x, %mask : i32
  %x1 = arith.shrui %x, %half : i32
  %y0 = arith.andi %y, %mask : i32
  %y1 = arith.shrui %y, %half : i32
  %low = arith.addi %x0, %y0 : i32
  %carry = arith.shrui %low, %half : i32
  %sum = arith.addi %x1, %y1 : i32
  %high = arith.addi %carry, %sum : i32
  %digit = arith.andi %low, %mask : i32
  %top = arith.shli %high, %half : i32
  %r = arith.ori %digit, %top : i32
  irregular.yield %r : i32
}

// -----

// Four partial products are the two words of one product.
// CHECK-LABEL: @product
// CHECK-NOT:     arith.andi
// CHECK:         %[[WIDE:.*]] = arith.muli {{.*}} : i64
// CHECK:         arith.shrui %[[WIDE]]
// CHECK:         %[[HIGH:.*]] = arith.trunci
// CHECK-NEXT:    %[[LOW:.*]] = arith.muli {{%[xy], %[xy]}} : i32
// CHECK-NEXT:    irregular.yield %[[HIGH]], %[[LOW]]
irregular.map @product tiles [8] (%x: uint32[1], %y: uint32[1]) -> (uint32[1], uint32[1]) {
  %mask = arith.constant 65535 : i32
  %half = arith.constant 16 : i32
  %x0 = arith.andi %x, %mask : i32
  %x1 = arith.shrui %x, %half : i32
  %y0 = arith.andi %y, %mask : i32
  %y1 = arith.shrui %y, %half : i32
  %p00 = arith.muli %x0, %y0 : i32
  %p10 = arith.muli %x1, %y0 : i32
  %p01 = arith.muli %x0, %y1 : i32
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

// A sum is followed past an XOR of its halves.
// CHECK-LABEL: @mixed_halves
// CHECK-NEXT:    %[[SUM:.*]] = arith.addi %x, %y : i32
// CHECK-NEXT:    %[[MIXED:.*]] = arith.xori %[[SUM]], %y : i32
// CHECK-NEXT:    irregular.yield %[[MIXED]]
irregular.map @mixed_halves tiles [8] (%x: uint32[1], %y: uint32[1]) -> (uint32[1]) {
  %mask = arith.constant 65535 : i32
  %half = arith.constant 16 : i32
  %x0 = arith.andi %x, %mask : i32
  %x1 = arith.shrui %x, %half : i32
  %y0 = arith.andi %y, %mask : i32
  %y1 = arith.shrui %y, %half : i32
  %low = arith.addi %x0, %y0 : i32
  %carry = arith.shrui %low, %half : i32
  %sum = arith.addi %x1, %y1 : i32
  %high = arith.addi %carry, %sum : i32
  %d0 = arith.andi %low, %mask : i32
  %d1 = arith.andi %high, %mask : i32
  %z0 = arith.xori %d0, %y0 : i32
  %z1 = arith.xori %y1, %d1 : i32
  %top = arith.shli %z1, %half : i32
  %r = arith.ori %z0, %top : i32
  irregular.yield %r : i32
}
