// RUN: gpsimd-opt %s --load-pass %S/raise_halving.py -p raise-halving | filecheck %s

// CHECK-LABEL: @exact
// CHECK-NOT:     f32
// CHECK:         %[[HALF:.*]] = arith.shrsi %x, %[[ONE:.*]] : i32
// CHECK-NEXT:    %[[ODD:.*]] = arith.andi %[[HALF]], %[[ONE]] : i32
// CHECK-NEXT:    %[[SUM:.*]] = arith.addi %x, %[[ODD]] : i32
// CHECK-NEXT:    %[[RESULT:.*]] = arith.shrsi %[[SUM]], %[[ONE]] : i32
// CHECK-NEXT:    irregular.yield %[[RESULT]]
irregular.map @exact tiles [128] (%x: int32[1] in [-16777216, 16777216]) -> (int32[1]) {
  %half = arith.constant 0.5 : f32
  %float = arith.sitofp %x : i32 to f32
  %product = arith.mulf %float, %half : f32
  %rounded = irregular.round %product
  irregular.yield %rounded : i32
}

// One more, and float32 no longer holds every x.
// CHECK-LABEL: @too_large
// CHECK:         irregular.round
irregular.map @too_large tiles [128] (%x: int32[1] in [0, 16777217]) -> (int32[1]) {
  %half = arith.constant 0.5 : f32
  %float = arith.sitofp %x : i32 to f32
  %product = arith.mulf %float, %half : f32
  %rounded = irregular.round %product
  irregular.yield %rounded : i32
}
