// RUN: gpsimd-opt %s --split-input-file -p forward-scratch | UNCHANGED

// The rows would change partitions.
nki.kernel @other_rows(%x: !nki.tensor<int32[8, 6], hbm>, %out: !nki.tensor<int32[4, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[8, 6], private_hbm>
  %tile = nki.alloc : !nki.tensor<int32[8, 6], sbuf>
  %back = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  nki.dma_copy(dst = %tile, src = %x)
  nki.dma_copy(dst = %ids, src = %tile)
  nki.dma_copy(dst = %back, src = %ids[4:8, 3:5])
  gpsimd.call @f ins(%back) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}

// -----

// A second store changes some of what is loaded.
nki.kernel @two_stores(%x: !nki.tensor<int32[8, 6], hbm>, %out: !nki.tensor<int32[4, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[8, 6], private_hbm>
  %tile = nki.alloc : !nki.tensor<int32[8, 6], sbuf>
  %back = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  nki.dma_copy(dst = %tile, src = %x)
  nki.dma_copy(dst = %ids, src = %tile)
  nki.dma_copy(dst = %ids[0:1, 4:5], src = %tile[0:1, 0:1])
  nki.dma_copy(dst = %back, src = %ids[0:4, 3:5])
  gpsimd.call @f ins(%back) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}

// -----

// One column was never stored.
nki.kernel @partly_stored(%x: !nki.tensor<int32[8, 6], hbm>, %out: !nki.tensor<int32[4, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[8, 6], private_hbm>
  %tile = nki.alloc : !nki.tensor<int32[8, 6], sbuf>
  %back = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  nki.dma_copy(dst = %tile, src = %x)
  nki.dma_copy(dst = %ids[0:8, 0:4], src = %tile[0:8, 0:4])
  nki.dma_copy(dst = %back, src = %ids[0:4, 3:5])
  gpsimd.call @f ins(%back) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}

// -----

// The load converts.
nki.kernel @converted(%x: !nki.tensor<int32[8, 6], hbm>, %out: !nki.tensor<int32[4, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[8, 6], private_hbm>
  %tile = nki.alloc : !nki.tensor<int32[8, 6], sbuf>
  %back = nki.alloc : !nki.tensor<float32[4, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  nki.dma_copy(dst = %tile, src = %x)
  nki.dma_copy(dst = %ids, src = %tile)
  nki.dma_copy(dst = %back, src = %ids[0:4, 3:5])
  gpsimd.call @f ins(%back) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}

// -----

// The call is the user's own.
nki.kernel @hand_written(%x: !nki.tensor<int32[8, 6], hbm>, %out: !nki.tensor<int32[4, 2], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[8, 6], private_hbm>
  %tile = nki.alloc : !nki.tensor<int32[8, 6], sbuf>
  %back = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[4, 2], sbuf>
  nki.dma_copy(dst = %tile, src = %x)
  nki.dma_copy(dst = %ids, src = %tile)
  nki.dma_copy(dst = %back, src = %ids[0:4, 3:5])
  gpsimd.call @f ins(%back) outs(%result)
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}
