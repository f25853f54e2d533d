// RUN: gpsimd-opt %s --split-input-file -p mark-hazards | UNCHANGED

// An unbounded argument that ends as an address is taken for an index.
nki.kernel @index(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %i = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %u = nki.alloc : !nki.tensor<uint32[8, 1], sbuf>
  nki.dma_copy(dst = %i, src = %x[0:8, 0:1])
  nki.tensor_scalar(dst = %i, data = %i, op0 = multiply, operand0 = 3)
  nki.tensor_copy(dst = %u, src = %i)
  nki.dma_copy(dst = %a, src = ap(%x, [[4, 8], [1, 4]], vector_offset = %u below 8 by 16 bytes))
  nki.dma_copy(dst = %x, src = %a)
  nki.return %x
}

// -----

// Native integer arithmetic is exact, and so is float32 on masked values.
nki.kernel @exact(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %u = nki.alloc : !nki.tensor<uint32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %a, data1 = %a, data2 = %a, op = multiply)
  nki.tensor_scalar(dst = %a, data = %a, op0 = bitwise_and, operand0 = 65535)
  nki.tensor_scalar(dst = %a, data = %a, op0 = multiply, operand0 = 255)
  nki.tensor_copy(dst = %u, src = %a)
  nki.dma_copy(dst = %x, src = %u)
  nki.return %x
}

// -----

// Garbage in the last row and column is computed on, transposed, and left behind.
nki.kernel @padding(%x: !nki.tensor<float32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  %t = nki.alloc : !nki.tensor<float32[4, 8], sbuf>
  nki.dma_copy(dst = %a[0:7, 0:3], src = %x[0:7, 0:3])
  nki.activation(dst = %a, op = exp, data = %a)
  nki.nc_transpose(dst = %t, data = %a)
  nki.dma_copy(dst = %x[0:7, 0:3], src = %t[0:3, 0:7])
  nki.return %x
}

// -----

// A tile placed over another has its contents. A DMA may start at any partition.
nki.kernel @alias(%x: !nki.tensor<float32[8, 4], hbm>) {
  %a = nki.alloc at <[0, 0]> : !nki.tensor<float32[64, 8], sbuf>
  %b = nki.alloc at <[32, 16]> : !nki.tensor<float32[16, 4], sbuf>
  nki.memset(dst = %a[32:64, 0:8], value = 0.0)
  nki.dma_copy(dst = %x, src = %b[3:11, 0:4])
  nki.return %x
}

// -----

// Groups in other banks, in other partitions, or one after the other.
nki.kernel @groups(%x: !nki.tensor<float32[8, 8], hbm>) {
  %a = nki.alloc : !nki.tensor<float32[8, 8], sbuf>
  %p = nki.alloc : !nki.tensor<float32[64, 1024], psum>
  nki.dma_copy(dst = %a, src = %x)
  nki.nc_matmul(dst = %p[0:8, 0:8], stationary = %a, moving = %a, accumulate = false)
  nki.nc_matmul(dst = %p[0:8, 512:520], stationary = %a, moving = %a, accumulate = false)
  nki.nc_matmul(dst = %p[32:40, 8:16], stationary = %a, moving = %a, accumulate = false)
  nki.nc_matmul(dst = %p[0:8, 0:8], stationary = %a, moving = %a, accumulate = true)
  nki.nc_matmul(dst = %p[0:8, 8:16], stationary = %a, moving = %a, accumulate = false)
  nki.nc_matmul(dst = %p[0:8, 8:16], stationary = %a, moving = %a, accumulate = true)
  nki.return None
}

// -----

// A core reads its own half freely, and the other half after a barrier.
nki.kernel @halves.core0(%x: !nki.tensor<float32[8, 4], hbm>) attributes {core = #nki.literal<0>} {
  %a = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  %s = nki.alloc : !nki.tensor<float32[8, 4], shared_hbm>
  nki.dma_copy(dst = %s[0:4, 0:4], src = %x[0:4, 0:4])
  nki.dma_copy(dst = %a[0:4, 0:4], src = %s[0:4, 0:4])
  nki.core_barrier(data = %s, cores = [0, 1])
  nki.dma_copy(dst = %a, src = %s)
  nki.return None
}
nki.kernel @halves.core1(%x: !nki.tensor<float32[8, 4], hbm>) attributes {core = #nki.literal<1>} {
  %s = nki.alloc : !nki.tensor<float32[8, 4], shared_hbm>
  %t = nki.alloc : !nki.tensor<float32[8, 4], private_hbm>
  nki.dma_copy(dst = %s[4:8, 0:4], src = %x[4:8, 0:4])
  nki.core_barrier(data = %s, cores = [0, 1])
  nki.all_reduce(srcs = [%s], dsts = [%t], replica_group = [[0, 1]], op = add)
  nki.return None
}
