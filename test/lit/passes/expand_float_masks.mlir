// RUN: gpsimd-opt %s -p expand-float-masks | filecheck %s

irregular.map @compared tiles [8] (%x: int32[2], %y: int32[2]) -> (float32[2]) {
  %less = arith.cmpi slt, %x, %y : i32
  %truth = arith.extui %less : i1 to i32
  %mask = arith.sitofp %truth : i32 to f32
  irregular.yield %mask : f32
}
// CHECK-LABEL: @compared
// CHECK:       %[[ONE:.*]] = arith.constant 1065353216 : i32
// CHECK-NEXT:  %[[BITS:.*]] = arith.muli %truth, %[[ONE]]
// CHECK-NEXT:  arith.bitcast %[[BITS]] : i32 to f32
// CHECK-NEXT:  irregular.yield

irregular.map @promised tiles [8] (%x: uint32[1] in [0, 1]) -> (float32[1]) {
  %mask = arith.uitofp %x : i32 to f32
  irregular.yield %mask : f32
}
// CHECK-LABEL: @promised
// CHECK-NOT:   uitofp
// CHECK:       arith.bitcast
