// RUN: gpsimd-opt %s --split-input-file -t gpsimd-cpp | filecheck %s

// The third product moves up into the wait for the second. The next load follows the last.
gpsimd.operator @staggered ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %count = arith.constant 64 : index
  %three = arith.constant 3 : i32
  %five = arith.constant 5 : i32
  %items = memref.alloca() : memref<64xi32>
  scf.for %item = %zero to %count step %one {
    %word = memref.load %items[%item] : memref<64xi32>
    %low = arith.muli %word, %three : i32
    %high = gpsimd.mulhi %word, %three
    %0 = arith.addi %low, %high : i32
    %other = gpsimd.mulhi %word, %five
    %1 = arith.xori %0, %other : i32
    memref.store %1, %items[%item] : memref<64xi32>
  } {gpsimd.unroll = 4 : i64}
}
// CHECK-LABEL: GPSIMD_OP(staggered)
// CHECK:       uint32_t word_ahead = in_register<uint32_t>(items_at[0]);
// CHECK-NEXT:  UNROLLED(copy, 4) {
// CHECK-NEXT:    const uint32_t word = in_register(word_ahead);
// CHECK-NEXT:    uint32_t low = in_register(word * 3);
// CHECK-NEXT:    uint32_t high = in_register(mulhi(word, 3));
// CHECK-NEXT:    uint32_t other = in_register(mulhi(word, 5));
// CHECK-NEXT:    if (copy < 3) {
// CHECK-NEXT:      word_ahead = in_register<uint32_t>(items_at[(copy + 1)]);
// CHECK-NEXT:    }
// CHECK-NEXT:    items_at[copy] = (awaited(low) + awaited(high)) ^ awaited(other);

// -----

// A product that the loop does not change is left for the C++ compiler to move out of it.
gpsimd.operator @invariant ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %count = arith.constant 64 : index
  %core = gpsimd.core
  %items = memref.alloca() : memref<64xi32>
  scf.for %item = %zero to %count step %one {
    %word = memref.load %items[%item] : memref<64xi32>
    %square = arith.muli %core, %core : i32
    %0 = arith.xori %word, %square : i32
    memref.store %0, %items[%item] : memref<64xi32>
  } {gpsimd.unroll = 4 : i64}
}
// CHECK-LABEL: GPSIMD_OP(invariant)
// CHECK:       uint32_t word_ahead[4];
// CHECK:       const uint32_t square = core * core;
// CHECK-NEXT:  items_at[copy] = word ^ square;

// -----

// A product of a branch's second result cannot move above that branch.
gpsimd.operator @branch ins() outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %count = arith.constant 64 : index
  %three = arith.constant 3 : i32
  %items = memref.alloca() : memref<64xi32>
  scf.for %item = %zero to %count step %one {
    %word = memref.load %items[%item] : memref<64xi32>
    %high = gpsimd.mulhi %word, %three
    %is_small = arith.cmpi ult, %high, %word : i32
    %left, %right = scf.if %is_small -> (i32, i32) {
      scf.yield %word, %high : i32, i32
    } else {
      scf.yield %high, %word : i32, i32
    }
    %tripled = arith.muli %right, %three : i32
    %0 = arith.xori %left, %tripled : i32
    memref.store %0, %items[%item] : memref<64xi32>
  }
}
// CHECK-LABEL: GPSIMD_OP(branch)
// CHECK:       } else {
// CHECK:       uint32_t tripled = in_register(right * 3);
