// RUN: gpsimd-opt %s --split-input-file -p raise-remainders | filecheck %s

// A quotient rounded to nearest is at most one too large, so one correction is enough.
irregular.map @corrected tiles [8] (%x: int32[1] in [0, 100000000]) -> (int32[1]) {
  %p = arith.constant 1000 : i32
  %zero = arith.constant 0 : i32
  %inverse = arith.constant 0.001 : f32
  %f = arith.sitofp %x : i32 to f32
  %estimate = arith.mulf %f, %inverse : f32
  %q = irregular.round %estimate
  %qp = arith.muli %q, %p : i32
  %rest = arith.subi %x, %qp : i32
  %negative = arith.cmpi slt, %rest, %zero : i32
  %raised = arith.addi %rest, %p : i32
  %r = arith.select %negative, %raised, %rest : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @corrected tiles
// CHECK-NEXT:    %0 = arith.extui %x : i32 to i64
// CHECK-NEXT:    %modulus = arith.constant 1000 : i64
// CHECK-NEXT:    %1 = arith.remui %0, %modulus : i64
// CHECK-NEXT:    %r = arith.trunci %1 : i64 to i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// The correction may be spelled in any way, here as an unsigned minimum.
irregular.map @minimum tiles [8] (%x: int32[1] in [0, 100000000]) -> (int32[1]) {
  %p = arith.constant 1000 : i32
  %zero = arith.constant 0 : i32
  %inverse = arith.constant 0.001 : f32
  %f = arith.sitofp %x : i32 to f32
  %estimate = arith.mulf %f, %inverse : f32
  %q = irregular.round %estimate
  %qp = arith.muli %q, %p : i32
  %rest = arith.subi %x, %qp : i32
  %raised = arith.addi %rest, %p : i32
  %r = arith.minui %rest, %raised : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @minimum tiles
// CHECK-NEXT:    %0 = arith.extui %x : i32 to i64
// CHECK-NEXT:    %modulus = arith.constant 1000 : i64
// CHECK-NEXT:    %1 = arith.remui %0, %modulus : i64
// CHECK-NEXT:    %r = arith.trunci %1 : i64 to i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// A negative dividend is first lifted by a multiple of the divisor.
irregular.map @signed tiles [8] (%x: int32[1] in [-100000, 100000]) -> (int32[1]) {
  %p = arith.constant 1000 : i32
  %zero = arith.constant 0 : i32
  %inverse = arith.constant 0.001 : f32
  %f = arith.sitofp %x : i32 to f32
  %estimate = arith.mulf %f, %inverse : f32
  %q = irregular.round %estimate
  %qp = arith.muli %q, %p : i32
  %rest = arith.subi %x, %qp : i32
  %negative = arith.cmpi slt, %rest, %zero : i32
  %raised = arith.addi %rest, %p : i32
  %r = arith.select %negative, %raised, %rest : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @signed tiles
// CHECK-NEXT:    %0 = arith.constant -2147483648 : i32
// CHECK-NEXT:    %1 = arith.xori %x, %0 : i32
// CHECK-NEXT:    %2 = arith.constant 352 : i64
// CHECK-NEXT:    %3 = arith.extui %1 : i32 to i64
// CHECK-NEXT:    %4 = arith.addi %3, %2 : i64
// CHECK-NEXT:    %modulus = arith.constant 1000 : i64
// CHECK-NEXT:    %5 = arith.remui %4, %modulus : i64
// CHECK-NEXT:    %r = arith.trunci %5 : i64 to i32
// CHECK-NEXT:    irregular.yield %r : i32

// -----

// Two steps of Horner's rule are one remainder.
irregular.map @horner tiles [8] (%x: int32[1], %y: int32[1] in [0, 9]) -> (int32[1]) {
  %p = arith.constant 1000 : i64
  %k = arith.constant 10 : i32
  %wide = arith.extui %x : i32 to i64
  %first = arith.remui %wide, %p : i64
  %rest = arith.trunci %first : i64 to i32
  %scaled = arith.muli %rest, %k : i32
  %sum = arith.addi %scaled, %y : i32
  %next = arith.extui %sum : i32 to i64
  %second = arith.remui %next, %p : i64
  %r = arith.trunci %second : i64 to i32
  irregular.yield %r : i32
}
// CHECK-LABEL: irregular.map @horner tiles
// CHECK-NEXT:    %p = arith.constant 1000 : i64
// CHECK-NEXT:    %wide = arith.extui %x : i32 to i64
// CHECK-NEXT:    %0 = arith.constant 10 : i64
// CHECK-NEXT:    %1 = arith.muli %wide, %0 : i64
// CHECK-NEXT:    %2 = arith.extui %y : i32 to i64
// CHECK-NEXT:    %3 = arith.addi %1, %2 : i64
// CHECK-NEXT:    %second = arith.remui %3, %p : i64
// CHECK-NEXT:    %r = arith.trunci %second : i64 to i32
// CHECK-NEXT:    irregular.yield %r : i32
