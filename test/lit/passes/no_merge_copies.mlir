// RUN: gpsimd-opt %s --split-input-file -p merge-copies | UNCHANGED

// The tiles belong to no call.
nki.kernel @no_call(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  %in = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %in, src = %x)
  nki.dma_copy(dst = %y[0:8, 0:1], src = %in[0:8, 0:1])
  nki.dma_copy(dst = %y[0:8, 1:2], src = %in[0:8, 1:2])
  nki.return %y
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  irregular.yield %v : i32
}

// -----

// The columns change places.
nki.kernel @swapped(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  %in = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %in, src = %x)
  gpsimd.call @f ins(%in) outs(%out)
  nki.dma_copy(dst = %y[0:8, 0:1], src = %out[0:8, 1:2])
  nki.dma_copy(dst = %y[0:8, 1:2], src = %out[0:8, 0:1])
  nki.return %y
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  irregular.yield %v : i32
}

// -----

// The load in between must see the first store, and not the second.
nki.kernel @read_between(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  %in = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %in, src = %x)
  gpsimd.call @f ins(%in) outs(%out)
  nki.dma_copy(dst = %y[0:8, 0:1], src = %out[0:8, 0:1])
  nki.dma_copy(dst = %in, src = %y)
  nki.dma_copy(dst = %y[0:8, 1:2], src = %out[0:8, 1:2])
  nki.dma_copy(dst = %x, src = %in)
  nki.return %y
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  irregular.yield %v : i32
}

// -----

// The stores overlap, so their order matters.
nki.kernel @overlapping(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  %in = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %in, src = %x)
  gpsimd.call @f ins(%in) outs(%out)
  nki.dma_copy(dst = %y[0:8, 0:2], src = %out[0:8, 0:2])
  nki.dma_copy(dst = %y[0:8, 1:3], src = %out[0:8, 2:4])
  nki.return %y
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  irregular.yield %v : i32
}

// -----

// One store could start early, and a long chain waits for it.
nki.kernel @slower(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  %in = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %out = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %in, src = %x)
  gpsimd.call @f ins(%in) outs(%out)
  nki.dma_copy(dst = %y[0:8, 0:1], src = %out[0:8, 0:1])
  nki.tensor_scalar(dst = %out[0:8, 1:2], data = %out[0:8, 1:2], op0 = add, operand0 = 1.0)
  nki.tensor_scalar(dst = %out[0:8, 1:2], data = %out[0:8, 1:2], op0 = add, operand0 = 1.0)
  nki.tensor_scalar(dst = %out[0:8, 1:2], data = %out[0:8, 1:2], op0 = add, operand0 = 1.0)
  nki.dma_copy(dst = %y[0:8, 1:2], src = %out[0:8, 1:2])
  nki.dma_copy(dst = %x[0:8, 0:1], src = %y[0:8, 0:1])
  nki.return %y
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  irregular.yield %v : i32
}
