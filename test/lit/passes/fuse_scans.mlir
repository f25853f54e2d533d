// RUN: gpsimd-opt %s --split-input-file -p fuse-scans | filecheck %s

// All of the list is read, so each core pads its own part and none waits for another.
nki.kernel @static(%x: !nki.tensor<int32[128, 1], hbm>, %out: !nki.tensor<int32[128, 2], hbm>) {
  %keys = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
  %words = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
  %bytes = nki.alloc : !nki.tensor<uint8[128, 1], sbuf>
  nki.dma_copy(dst = %keys, src = %x)
  gpsimd.call @hash ins(%keys) outs(%words, %bytes) {modelled_ns = #nki.literal<[0, 2500]>}
  %hits = nki.alloc : !nki.tensor<uint32[128, 4], sbuf>
  %rows = nki.alloc : !nki.tensor<int32[128, 16], sbuf>
  %places = nki.alloc : !nki.tensor<int32[128, 16], sbuf>
  %pairs = nki.alloc : !nki.tensor<int32[128, 2], sbuf>
  nki.memset(dst = %hits, value = 0)
  nki.memset(dst = %rows, value = 0)
  nki.memset(dst = %places, value = 0)
  nki.tensor_copy(dst = ap(%hits, [[16, 128], [1, 1]], dtype = uint8), src = %bytes)
  nki.tensor_copy(dst = %rows[0:128, 0:1], src = %words)
  nki.iota(dst = %places[0:128, 0:1], pattern = [[0, 1]], offset = 5, channel_multiplier = 3)
  gpsimd.call @scan ins(%hits, %rows, %places) outs(%pairs) {generated, modelled_ns = #nki.literal<[0, 6000]>}
  nki.dma_copy(dst = %out, src = %pairs)
  nki.return %out
}
irregular.map @hash tiles [128] (%key: int32[1]) -> (int32[1], uint8[1]) {
  %one = arith.constant 1 : i32
  %row = arith.shrui %key, %one : i32
  %hit = arith.andi %key, %one : i32
  irregular.yield %row, %hit : i32, i32
}
irregular.compact @scan (!nki.tensor<uint32[128, 4], sbuf>, !nki.tensor<int32[128, 16], sbuf>, !nki.tensor<int32[128, 16], sbuf>) -> (!nki.tensor<int32[128, 2], sbuf>) with (padding = 999, bound = 0, batch = 1, expected_hits = 9)
// CHECK-LABEL: @static
// CHECK-NOT:   %hits
// CHECK:       gpsimd.call @hash ins(%keys) outs(%pairs)
// CHECK-NOT:   gpsimd.call
// CHECK:       gpsimd.operator @hash
// CHECK-NOT:   {{gpsimd.flush|gpsimd.scan|irregular.compact}}

// -----

// A run-time loop needs a dense list. The rows are also stored, so they keep their tile.
nki.kernel @counted(%x: !nki.tensor<int32[128, 1], hbm>, %out: !nki.tensor<int32[128, 2], hbm>) {
  %keys = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
  %words = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
  %bytes = nki.alloc : !nki.tensor<uint8[128, 1], sbuf>
  nki.dma_copy(dst = %keys, src = %x)
  gpsimd.call @hash ins(%keys) outs(%words, %bytes) {modelled_ns = #nki.literal<[0, 2500]>}
  %hits = nki.alloc : !nki.tensor<uint32[128, 4], sbuf>
  %rows = nki.alloc : !nki.tensor<int32[128, 16], sbuf>
  %places = nki.alloc : !nki.tensor<int32[128, 16], sbuf>
  %pairs = nki.alloc : !nki.tensor<int32[128, 2], sbuf>
  %batches = nki.alloc : !nki.tensor<int32[1, 1], sbuf>
  nki.memset(dst = %hits, value = 0)
  nki.memset(dst = %rows, value = 0)
  nki.memset(dst = %places, value = 0)
  nki.tensor_copy(dst = ap(%hits, [[16, 128], [1, 1]], dtype = uint8), src = %bytes)
  nki.tensor_copy(dst = %rows[0:128, 0:1], src = %words)
  nki.iota(dst = %places[0:128, 0:1], pattern = [[0, 1]], offset = 5, channel_multiplier = 3)
  gpsimd.call @scan ins(%hits, %rows, %places) outs(%pairs, %batches) {generated, modelled_ns = #nki.literal<[0, 6000]>}
  nki.dma_copy(dst = %out, src = %pairs)
  nki.dma_copy(dst = %x, src = %words)
  nki.return %out
}
irregular.map @hash tiles [128] (%key: int32[1]) -> (int32[1], uint8[1]) {
  %one = arith.constant 1 : i32
  %row = arith.shrui %key, %one : i32
  %hit = arith.andi %key, %one : i32
  irregular.yield %row, %hit : i32, i32
}
irregular.compact @scan (!nki.tensor<uint32[128, 4], sbuf>, !nki.tensor<int32[128, 16], sbuf>, !nki.tensor<int32[128, 16], sbuf>) -> (!nki.tensor<int32[128, 2], sbuf>, !nki.tensor<int32[1, 1], sbuf>) with (padding = 999, bound = 0, batch = 1, expected_hits = 9)
// CHECK-LABEL: @counted
// CHECK:       gpsimd.call @hash ins(%keys) outs(%words, %pairs, %batches)
// CHECK-NOT:   gpsimd.call
// CHECK:       gpsimd.flush
// CHECK:       gpsimd.scan

// -----

// The cores would wait longer for each other than this call takes.
nki.kernel @cheap(%x: !nki.tensor<int32[128, 1], hbm>, %out: !nki.tensor<int32[128, 2], hbm>) {
  %keys = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
  %words = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
  %bytes = nki.alloc : !nki.tensor<uint8[128, 1], sbuf>
  nki.dma_copy(dst = %keys, src = %x)
  gpsimd.call @hash ins(%keys) outs(%words, %bytes) {modelled_ns = #nki.literal<[0, 2500]>}
  %hits = nki.alloc : !nki.tensor<uint32[128, 4], sbuf>
  %rows = nki.alloc : !nki.tensor<int32[128, 16], sbuf>
  %places = nki.alloc : !nki.tensor<int32[128, 16], sbuf>
  %pairs = nki.alloc : !nki.tensor<int32[128, 2], sbuf>
  %batches = nki.alloc : !nki.tensor<int32[1, 1], sbuf>
  nki.memset(dst = %hits, value = 0)
  nki.memset(dst = %rows, value = 0)
  nki.memset(dst = %places, value = 0)
  nki.tensor_copy(dst = ap(%hits, [[16, 128], [1, 1]], dtype = uint8), src = %bytes)
  nki.tensor_copy(dst = %rows[0:128, 0:1], src = %words)
  nki.iota(dst = %places[0:128, 0:1], pattern = [[0, 1]], offset = 5, channel_multiplier = 3)
  gpsimd.call @scan ins(%hits, %rows, %places) outs(%pairs, %batches) {generated, modelled_ns = #nki.literal<[0, 100]>}
  nki.dma_copy(dst = %out, src = %pairs)
  nki.dma_copy(dst = %x, src = %words)
  nki.return %out
}
irregular.map @hash tiles [128] (%key: int32[1]) -> (int32[1], uint8[1]) {
  %one = arith.constant 1 : i32
  %row = arith.shrui %key, %one : i32
  %hit = arith.andi %key, %one : i32
  irregular.yield %row, %hit : i32, i32
}
irregular.compact @scan (!nki.tensor<uint32[128, 4], sbuf>, !nki.tensor<int32[128, 16], sbuf>, !nki.tensor<int32[128, 16], sbuf>) -> (!nki.tensor<int32[128, 2], sbuf>, !nki.tensor<int32[1, 1], sbuf>) with (padding = 999, bound = 0, batch = 1, expected_hits = 9)
// CHECK-LABEL: @cheap
// CHECK:       gpsimd.call @scan
// CHECK-NOT:   gpsimd.operator
