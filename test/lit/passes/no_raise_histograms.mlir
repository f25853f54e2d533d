// RUN: gpsimd-opt %s --split-input-file -p raise-histograms | UNCHANGED

// The second clamp lets the key 1 through as a half.
nki.kernel @fraction(%x: !nki.tensor<int32[8, 3], hbm>, %y: !nki.tensor<float32[1, 1], hbm>, %z: !nki.tensor<float32[1, 1], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[8, 3], sbuf>
  %inside = nki.alloc : !nki.tensor<float32[8, 3], sbuf>
  %any = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %count = nki.alloc : !nki.tensor<float32[1, 1], sbuf>
  nki.dma_copy(dst = %ids, src = %x)
  nki.tensor_scalar(dst = %inside, data = %ids, op0 = less, operand0 = 0)
  nki.tensor_reduce(dst = %any, op = maximum, data = %inside, axis = 1)
  nki.tensor_partition_reduce(dst = %count, op = add, data = %any)
  nki.dma_copy(dst = %y, src = %count)
  nki.tensor_scalar(dst = %inside, data = %ids, op0 = multiply, operand0 = 0.5, op1 = minimum, operand1 = 1.0)
  nki.tensor_reduce(dst = %any, op = maximum, data = %inside, axis = 1)
  nki.tensor_partition_reduce(dst = %count, op = add, data = %any)
  nki.dma_copy(dst = %z, src = %count)
  nki.return [%y, %z]
}

// -----

// One bin, counted twice.
nki.kernel @one_bin(%x: !nki.tensor<int32[8, 3], hbm>, %y: !nki.tensor<float32[1, 1], hbm>, %z: !nki.tensor<float32[1, 1], hbm>) {
  %ids = nki.alloc : !nki.tensor<int32[8, 3], sbuf>
  %inside = nki.alloc : !nki.tensor<float32[8, 3], sbuf>
  %any = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %count = nki.alloc : !nki.tensor<float32[1, 1], sbuf>
  nki.dma_copy(dst = %ids, src = %x)
  nki.tensor_scalar(dst = %inside, data = %ids, op0 = less, operand0 = 0)
  nki.tensor_reduce(dst = %any, op = maximum, data = %inside, axis = 1)
  nki.tensor_partition_reduce(dst = %count, op = add, data = %any)
  nki.dma_copy(dst = %y, src = %count)
  nki.tensor_scalar(dst = %inside, data = %ids, op0 = less_equal, operand0 = -1)
  nki.tensor_reduce(dst = %any, op = maximum, data = %inside, axis = 1)
  nki.tensor_partition_reduce(dst = %count, op = add, data = %any)
  nki.dma_copy(dst = %z, src = %count)
  nki.return [%y, %z]
}
