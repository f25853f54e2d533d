// RUN: gpsimd-opt %s --split-input-file -p raise-remainders | UNCHANGED

// The correction is missing.
irregular.map @uncorrected tiles [8] (%x: int32[1] in [0, 100000000]) -> (int32[1]) {
  %p = arith.constant 1000 : i32
  %inverse = arith.constant 0.001 : f32
  %f = arith.sitofp %x : i32 to f32
  %estimate = arith.mulf %f, %inverse : f32
  %q = irregular.round %estimate
  %qp = arith.muli %q, %p : i32
  %rest = arith.subi %x, %qp : i32
  irregular.yield %rest : i32
}

// -----

// The correction adds the wrong constant.
irregular.map @wrong_constant tiles [8] (%x: int32[1] in [0, 100000000]) -> (int32[1]) {
  %p = arith.constant 1000 : i32
  %zero = arith.constant 0 : i32
  %inverse = arith.constant 0.001 : f32
  %f = arith.sitofp %x : i32 to f32
  %estimate = arith.mulf %f, %inverse : f32
  %q = irregular.round %estimate
  %qp = arith.muli %q, %p : i32
  %rest = arith.subi %x, %qp : i32
  %c = arith.constant 999 : i32
  %negative = arith.cmpi slt, %rest, %zero : i32
  %raised = arith.addi %rest, %c : i32
  %r = arith.select %negative, %raised, %rest : i32
  irregular.yield %r : i32
}

// -----

// The correction also fires on a rest of zero.
irregular.map @wrong_test tiles [8] (%x: int32[1] in [0, 100000000]) -> (int32[1]) {
  %p = arith.constant 1000 : i32
  %zero = arith.constant 0 : i32
  %inverse = arith.constant 0.001 : f32
  %f = arith.sitofp %x : i32 to f32
  %estimate = arith.mulf %f, %inverse : f32
  %q = irregular.round %estimate
  %qp = arith.muli %q, %p : i32
  %rest = arith.subi %x, %qp : i32
  %negative = arith.cmpi sle, %rest, %zero : i32
  %raised = arith.addi %rest, %p : i32
  %r = arith.select %negative, %raised, %rest : i32
  irregular.yield %r : i32
}

// -----

// The reciprocal is too far off for such dividends.
irregular.map @far_off tiles [8] (%x: int32[1] in [0, 100000000]) -> (int32[1]) {
  %p = arith.constant 1000 : i32
  %zero = arith.constant 0 : i32
  %inverse = arith.constant 0.00101 : f32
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

// -----

// The reciprocal suits the divisor of one lane only.
irregular.map @one_lane tiles [8] (%x: int32[1] in [0, 100000000]) -> (int32[2]) {
  %p = irregular.constant [1000, 1001] : i32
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

// -----

// The divisor is not a constant.
irregular.map @variable tiles [8] (%x: int32[1] in [0, 100000000], %p: int32[1] in [999, 1000]) -> (int32[1]) {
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

// -----

// The steps have different divisors.
irregular.map @two_divisors tiles [8] (%x: int32[1], %y: int32[1] in [0, 9]) -> (int32[1]) {
  %p = arith.constant 1000 : i64
  %other = arith.constant 1001 : i64
  %k = arith.constant 10 : i32
  %wide = arith.extui %x : i32 to i64
  %first = arith.remui %wide, %p : i64
  %rest = arith.trunci %first : i64 to i32
  %scaled = arith.muli %rest, %k : i32
  %sum = arith.addi %scaled, %y : i32
  %next = arith.extui %sum : i32 to i64
  %second = arith.remui %next, %other : i64
  %r = arith.trunci %second : i64 to i32
  irregular.yield %r : i32
}

// -----

// The second dividend may wrap around.
irregular.map @wraps tiles [8] (%x: int32[1], %y: int32[1] in [0, 9]) -> (int32[1]) {
  %p = arith.constant 1000 : i64
  %k = arith.constant 4299267 : i32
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
