// RUN: gpsimd-opt %s --split-input-file -p drop-unread-lanes | UNCHANGED

// A store reads the other columns.
nki.kernel @stored(%x: !nki.tensor<int32[8, 12], hbm>, %out: !nki.tensor<int32[8, 2], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add)
  nki.dma_copy(dst = %x, src = %b)
  nki.tensor_copy(dst = %in, src = %b[0:8, 3:5])
  gpsimd.call @f ins(%in) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}

// -----

// A schedule may refer to an instruction by its name.
nki.kernel @named(%x: !nki.tensor<int32[8, 12], hbm>, %out: !nki.tensor<int32[8, 2], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add, name = "sum")
  nki.tensor_copy(dst = %in, src = %b[0:8, 3:5])
  gpsimd.call @f ins(%in) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}

// -----

// The columns are read as another size of element.
nki.kernel @bytes(%x: !nki.tensor<int32[8, 12], hbm>, %out: !nki.tensor<int32[8, 2], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add)
  nki.tensor_copy(dst = %in, src = ap(%b, [[24, 8], [1, 2]], dtype = int16))
  gpsimd.call @f ins(%in) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}

// -----

// Each column of a reduction needs several.
nki.kernel @reduced(%x: !nki.tensor<int32[8, 12], hbm>, %out: !nki.tensor<int32[8, 2], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_reduce(dst = %in, op = maximum, data = ap(%a, [[12, 8], [6, 2], [1, 6]]), axis = [2])
  gpsimd.call @f ins(%in) outs(%result) {generated}
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}

// -----

// The call is the user's own.
nki.kernel @hand_written(%x: !nki.tensor<int32[8, 12], hbm>, %out: !nki.tensor<int32[8, 2], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 12], sbuf>
  %in = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  %result = nki.alloc : !nki.tensor<int32[8, 2], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add)
  nki.tensor_copy(dst = %in, src = %b[0:8, 3:5])
  gpsimd.call @f ins(%in) outs(%result)
  nki.dma_copy(dst = %out, src = %result)
  nki.return %out
}
