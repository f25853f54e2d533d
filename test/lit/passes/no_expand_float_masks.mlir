// RUN: gpsimd-opt %s -p expand-float-masks | filecheck %s

irregular.map @two tiles [8] (%x: int32[1] in [0, 2]) -> (float32[1]) {
  %converted = arith.sitofp %x : i32 to f32
  irregular.yield %converted : f32
}
// CHECK-LABEL: @two
// CHECK:       arith.sitofp

irregular.map @negative tiles [8] (%x: int32[1] in [-1, 0]) -> (float32[1]) {
  %converted = arith.sitofp %x : i32 to f32
  irregular.yield %converted : f32
}
// CHECK-LABEL: @negative
// CHECK:       arith.sitofp
