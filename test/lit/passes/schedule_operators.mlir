// RUN: gpsimd-opt %s --split-input-file -p schedule-operators | filecheck %s

// A share that fits one block is fetched, computed and flushed, unless it is empty.
irregular.map @small tiles [8] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: gpsimd.operator @small
// CHECK-SAME:  !nki.tensor<int32[8, 4], sbuf>
// CHECK:       gpsimd.split 8
// CHECK:       scf.if
// CHECK:       [[TICKET:%.*]] = gpsimd.fetch
// CHECK-NEXT:  gpsimd.wait for [[TICKET]]
// CHECK:       memref.load
// CHECK:       arith.addi
// CHECK:       memref.store
// CHECK:       gpsimd.flush
// CHECK-NEXT:  gpsimd.wait{{$}}

// -----

// With several blocks, the next is fetched into a second slot while this one is computed.
irregular.map @large tiles [128] (%v: int32[1024]) -> (int32[1024]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: gpsimd.operator @large
// CHECK:       memref.alloca() : memref<2x
// CHECK:       gpsimd.fetch
// CHECK:       scf.for {{.*}} iter_args
// CHECK:       gpsimd.wait for
// CHECK:       gpsimd.fetch
// CHECK:       memref.store
// CHECK:       gpsimd.flush
// CHECK:       gpsimd.wait{{$}}

// -----

// Constants of lanes become data, and a failed check is reported.
irregular.map @per_lane tiles [128] (%v: int32[3]) -> (int32[3]) {
  %c = irregular.constant [3, 5, 11] : i32
  %i = irregular.checked_index %v below 100
  %r = arith.muli %i, %c : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: gpsimd.operator @per_lane
// CHECK:       gpsimd.data : {{.*}} = [3, 5, 11]
// CHECK:       gpsimd.fail

// -----

// The last core has 4 rows. It computes 8, like the others, and flushes only its own.
irregular.map @short_share tiles [60] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
// CHECK-LABEL: gpsimd.operator @short_share
// CHECK:       [[LAST:%.*]] = arith.constant 52 : index
// CHECK-NEXT:  %first = arith.minui %share, [[LAST]]
// CHECK:       gpsimd.fetch %in_tile[%first size
// CHECK:       arith.subi %share, %first
// CHECK:       gpsimd.dma %out_tile

// -----

// What frees a register comes as early as it can, and its result is stored at once.
irregular.map @frugal tiles [8] (%x: int32[1], %y: int32[1]) -> (int32[1], int32[1]) {
  %sum = arith.addi %x, %y : i32
  %product = arith.muli %x, %y : i32
  %twice = arith.addi %sum, %sum : i32
  irregular.yield %twice, %product : i32, i32
}
// CHECK-LABEL: gpsimd.operator @frugal
// CHECK:       %twice = arith.addi
// CHECK-NEXT:  memref.store %twice
// CHECK-NEXT:  %product = arith.muli
