// RUN: gpsimd-opt %s --split-input-file -t gpsimd-cpp | filecheck %s

// The copies of an unrolled body load first. A pointer moves, and a literal stays in a register.
gpsimd.operator @ahead ins(%unused: !nki.tensor<int32[8, 4], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %large = arith.constant 99991 : i32
  %count = gpsimd.load %out[%zero, %zero] : !nki.tensor<int32[8, 4], sbuf>, i32
  %items = memref.alloca() : memref<64xi32>
  scf.for %item = %zero to %count step %one : i32 {
    %next = arith.addi %item, %one : i32
    %0 = arith.index_cast %item : i32 to index
    %1 = arith.index_cast %next : i32 to index
    %word = memref.load %items[%1] : memref<64xi32>
    %2 = arith.xori %word, %large : i32
    memref.store %2, %items[%0] : memref<64xi32>
  } {gpsimd.unroll = 4 : i64}
}
// CHECK-NOT:   diagnostic ignored "-Wtautological-compare"
// CHECK-LABEL: GPSIMD_OP(ahead)
// CHECK-NOT:   unused
// CHECK:       const uint32_t k0 = in_register(99991u);
// CHECK-NEXT:  auto *items_at = items;
// CHECK:       const uint32_t item_stop = max_u32(count, 3) - 3;
// CHECK:       for (; item < item_stop; item += 4) {
// CHECK:           word_ahead[copy] = in_register<uint32_t>(items_at[copy + 1]);
// CHECK:           items_at[copy] = word ^ k0;
// CHECK:         items_at = in_register(items_at + 4);
// CHECK:       for (; item < count; ++item) {

// -----

// A load stays behind the store of the trip before, if it reads what that wrote.
gpsimd.operator @chained ins(%unused: !nki.tensor<int32[8, 4], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %large = arith.constant 99991 : i32
  %count = gpsimd.load %out[%zero, %zero] : !nki.tensor<int32[8, 4], sbuf>, i32
  %items = memref.alloca() : memref<64xi32>
  scf.for %item = %zero to %count step %one : i32 {
    %next = arith.addi %item, %one : i32
    %0 = arith.index_cast %item : i32 to index
    %1 = arith.index_cast %next : i32 to index
    %word = memref.load %items[%0] : memref<64xi32>
    %2 = arith.xori %word, %large : i32
    memref.store %2, %items[%1] : memref<64xi32>
  } {gpsimd.unroll = 4 : i64}
}
// CHECK-LABEL: GPSIMD_OP(chained)
// CHECK-NOT:   word_ahead
// CHECK:       const uint32_t word = items_at[copy];
// CHECK-NEXT:  items_at[copy + 1] = word ^ k0;

// -----

// The runner's table is checked before any core can wait for another.
gpsimd.operator @together ins(%params: !nki.tensor<int32[1, 16], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %core = gpsimd.core
  %sum = memref.alloca() : memref<i32>
  memref.store %core, %sum[] : memref<i32>
  gpsimd.barrier
  %table = gpsimd.hbm %params[3] : memref<64xi32>
  %ticket = gpsimd.dma %out[%core, %zero] pitch 2 from %table[%zero, %core] pitch 8 size %two x %two : !nki.tensor<int32[8, 4], sbuf>, memref<64xi32>
  gpsimd.wait
  %before, %total = gpsimd.scan %core
  %0 = memref.load %sum[] : memref<i32>
  %1 = arith.addi %0, %before : i32
  memref.store %1, %sum[] : memref<i32>
  %2 = memref.load %sum[] : memref<i32>
  %3 = arith.cmpi uge, %2, %zero : i32
  scf.if %3 {
    gpsimd.store %2, %out[%core, %two] : !nki.tensor<int32[8, 4], sbuf>, i32
  }
}
// CHECK:       diagnostic ignored "-Wtautological-compare"
// CHECK-LABEL: GPSIMD_OP(together)
// CHECK:       if (!gp::hbm_mapped(params)) {
// CHECK-NEXT:    c.fail(kHbmNotMapped);
// CHECK-NEXT:    return;
// CHECK:       uint32_t sum = core;
// CHECK-NEXT:  c.barrier();
// CHECK-NEXT:  const volatile uint32_t *table = gp::hbm_ptr<uint32_t>(params, 3);
// CHECK-NEXT:  c.dma_2d(out.row(core), table + core, 8, 2, 32, 8);
// CHECK-NEXT:  c.dma_wait_all();
// CHECK-NEXT:  const uint32_t before = c.exscan_add(core);
// CHECK-NEXT:  sum += before;
// CHECK-NEXT:  if (sum >= 0) {
// CHECK-NEXT:    out.row(core)[2] = sum;

// -----

// An inner loop shares the register of its outer loop's literal.
gpsimd.operator @nested ins(%unused: !nki.tensor<int32[8, 4], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %count = arith.constant 64 : i32
  %large = arith.constant 100000 : i32
  %items = memref.alloca() : memref<64xi32>
  scf.for %round = %zero to %count step %one : i32 {
    %salt = arith.xori %round, %large : i32
    scf.for %item = %zero to %count step %one : i32 {
      %0 = arith.index_cast %item : i32 to index
      %word = memref.load %items[%0] : memref<64xi32>
      %1 = arith.minui %word, %large : i32
      %2 = arith.addi %1, %salt : i32
      memref.store %2, %items[%0] : memref<64xi32>
    }
  }
}
// CHECK-LABEL: GPSIMD_OP(nested)
// CHECK:       const uint32_t k0 = in_register(100000u);
// CHECK-NOT:   100000
// CHECK:       items_at[0] = min_u32(word, k0) + salt;

// -----

// Loads at subscripts that data decides are issued in order, and both before the first use.
gpsimd.operator @grouped ins(%unused: !nki.tensor<int32[8, 4], sbuf>) outs(%out: !nki.tensor<int32[8, 4], sbuf>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %count = gpsimd.load %out[%zero, %zero] : !nki.tensor<int32[8, 4], sbuf>, i32
  %items = memref.alloca() : memref<64xi32>
  scf.for %item = %zero to %count step %one : i32 {
    %0 = arith.xori %item, %one : i32
    %1 = arith.xori %item, %count : i32
    %2 = arith.index_cast %0 : i32 to index
    %3 = arith.index_cast %1 : i32 to index
    %left = memref.load %items[%2] : memref<64xi32>
    %right = memref.load %items[%3] : memref<64xi32>
    memref.store %left, %items[%3] : memref<64xi32>
    memref.store %right, %items[%2] : memref<64xi32>
  }
}
// CHECK-LABEL: GPSIMD_OP(grouped)
// CHECK:       uint32_t left = in_register<uint32_t>(items
// CHECK-NEXT:  uint32_t right = in_register<uint32_t>(items
// CHECK-NEXT:  load_together(left, right);
// CHECK-NEXT:  = in_register(left);
// CHECK-NEXT:  = in_register(right);
