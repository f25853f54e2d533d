// RUN: gpsimd-opt %s --split-input-file -p schedule-operators -t gpsimd-cpp | filecheck %s

// An operator waits for its input before it computes, and for its output before it ends.
irregular.map @twice tiles [8] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32 loc("k.py":12:0)
  irregular.yield %r : i32
}
// CHECK:       #include {{.*}}gpsimd.hpp
// CHECK-NOT:   gp::f32
// CHECK:       GPSIMD_OP(twice)
// CHECK:       fetch
// CHECK:       wait
// CHECK:       k.py:12
// CHECK:       flush
// CHECK:       wait

// -----

// Signed ops convert their operands, and float32 is done in software.
irregular.map @mixed tiles [8] (%x: int32[1], %y: int32[1]) -> (int32[1], int32[1]) {
  %less = arith.cmpi slt, %x, %y : i32
  %high = gpsimd.mulhi %x, %y
  %chosen = arith.select %less, %high, %y : i32
  %half = arith.constant 0.5 : f32
  %float = arith.sitofp %x : i32 to f32
  %scaled = arith.mulf %float, %half : f32
  %rounded = irregular.round %scaled
  irregular.yield %chosen, %rounded : i32, i32
}
// CHECK-LABEL: GPSIMD_OP(mixed)
// CHECK-DAG:   int32_t({{.*}}) < int32_t(
// CHECK-DAG:   mulhi(
// CHECK-DAG:   gp::f32::from_bits(0x3f000000u
// CHECK-DAG:   round_to_i32(

// -----

// A failed check is reported through the context.
irregular.map @per_lane tiles [128] (%v: int32[3]) -> (int32[3]) {
  %c = irregular.constant [3, 5, 11] : i32
  %i = irregular.checked_index %v below 100
  %r = arith.muli %i, %c : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: GPSIMD_OP(per_lane)
// CHECK:       c.fail(
