// RUN: gpsimd-opt %s --split-input-file -p mark-hazards | grep -e warning -e nki.kernel | filecheck %s

// Words from an argument go through float32 on their way to a result.
nki.kernel @words(%x: !nki.tensor<uint32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<uint32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_scalar(dst = %a, data = %a, op0 = add, operand0 = 1)
  nki.tensor_copy(dst = %b, src = %a)
  nki.dma_copy(dst = %y, src = %b)
  nki.return %y
}
// CHECK-LABEL: @words
// CHECK-NEXT: nki.tensor_scalar({{.*}}warning.rounded-integer{{.*}}may pass 2^24{{.*}}nisa.tensor_tensor{{.*}}--range
// CHECK-NEXT: nki.tensor_copy({{.*}}warning.saturating-copy{{.*}}become 2^31 - 1{{.*}}src.view(nl.int32)

// -----

// Wherever the values go, a promised range or a hash's constant is evidence enough.
nki.kernel @evidence(%x: !nki.tensor<int32[8, 4], hbm>, %y: !nki.tensor<int32[8, 4], hbm>) {
  nki.range %x in [-1, 20000]
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<uint32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_copy(dst = %b, src = %a)
  nki.tensor_scalar(dst = %a, data = %a, op0 = multiply, operand0 = 1001)
  nki.dma_copy(dst = %a, src = %y)
  nki.tensor_scalar(dst = %a, data = %a, op0 = multiply, operand0 = 16777619)
  nki.return None
}
// CHECK-LABEL: @evidence
// CHECK-NEXT: nki.tensor_copy({{.*}}warning.saturating-copy{{.*}}negative values become 0
// CHECK-NEXT: operand0 = 1001){{.*}}warning.rounded-integer
// CHECK-NEXT: operand0 = 16777619){{.*}}warning.rounded-integer

// -----

// One unwritten column spoils every sum. The warning is on the first instruction to read it.
nki.kernel @short_load(%x: !nki.tensor<float32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  %sum = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  nki.dma_copy(dst = %a[0:8, 0:3], src = %x[0:8, 0:3])
  nki.activation(dst = %a, op = exp, data = %a)
  nki.tensor_reduce(dst = %sum, op = add, data = %a, axis = 1)
  nki.dma_copy(dst = %x[0:8, 0:1], src = %sum)
  nki.return %x
}
// CHECK-LABEL: @short_load
// CHECK-NEXT: nki.activation({{.*}}warning.undefined-read{{.*}}'data' has elements that nothing wrote, and they reach a result

// -----

nki.kernel @short_index(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %i = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  nki.memset(dst = %i[0:7, 0:1], value = 0)
  nki.dma_copy(dst = %a, src = ap(%x, [[4, 8], [1, 4]], vector_offset = %i below 8 by 16 bytes))
  nki.return None
}
// CHECK-LABEL: @short_index
// CHECK-NEXT: nki.dma_copy({{.*}}warning.undefined-read{{.*}}reach an address

// -----

nki.kernel @starts(%x: !nki.tensor<float32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<float32[64, 4], sbuf>
  nki.memset(dst = %a[16:32, 0:4], value = 0.0)
  nki.return None
}
// CHECK-LABEL: @starts
// CHECK-NEXT: nki.memset({{.*}}warning.partition-start{{.*}}0 or 32 or 64 or 96, found 16{{.*}}nisa.dma_copy

// -----

nki.kernel @groups(%x: !nki.tensor<float32[8, 8], hbm>) {
  %a = nki.alloc : !nki.tensor<float32[8, 8], sbuf>
  %p = nki.alloc : !nki.tensor<float32[8, 16], psum>
  nki.dma_copy(dst = %a, src = %x)
  nki.nc_matmul(dst = %p[0:8, 0:8], stationary = %a, moving = %a, accumulate = false)
  nki.nc_matmul(dst = %p[0:8, 8:16], stationary = %a, moving = %a, accumulate = false)
  nki.nc_matmul(dst = %p[0:8, 0:8], stationary = %a, moving = %a, accumulate = true)
  nki.nc_matmul(dst = %p[0:8, 8:16], stationary = %a, moving = %a, accumulate = true)
  nki.return None
}
// CHECK-LABEL: @groups
// CHECK-NEXT: dst = %p[0:8, 0:8]{{.*}}accumulate = true){{.*}}warning.interleaved-accumulation

// -----

// Each core stores half of the rows. Core 0 then loads them all, and core 1 sends them all.
nki.kernel @halves.core0(%x: !nki.tensor<float32[8, 4], hbm>) attributes {core = #nki.literal<0>} {
  %a = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  %s = nki.alloc : !nki.tensor<float32[8, 4], shared_hbm>
  nki.dma_copy(dst = %s[0:4, 0:4], src = %x[0:4, 0:4])
  nki.dma_copy(dst = %a, src = %s)
  nki.return None
}
nki.kernel @halves.core1(%x: !nki.tensor<float32[8, 4], hbm>) attributes {core = #nki.literal<1>} {
  %s = nki.alloc : !nki.tensor<float32[8, 4], shared_hbm>
  %t = nki.alloc : !nki.tensor<float32[8, 4], private_hbm>
  nki.dma_copy(dst = %s[4:8, 0:4], src = %x[4:8, 0:4])
  nki.all_reduce(srcs = [%s], dsts = [%t], replica_group = [[0, 1]], op = add)
  nki.return None
}
// CHECK-LABEL: @halves.core0
// CHECK-NEXT: nki.dma_copy(dst = %a{{.*}}warning.cross-core-read{{.*}}core 0 reads shared HBM that core 1 writes{{.*}}core_barrier
// CHECK-NEXT: @halves.core1
// CHECK-NEXT: nki.all_reduce({{.*}}warning.unfenced-collective{{.*}}core 0 writes part of its source
