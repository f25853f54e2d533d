// RUN: gpsimd-opt %s --split-input-file -p insert-calls | UNCHANGED

// Without a map, even an instruction that nothing reads stays.
nki.kernel @plain(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add)
  nki.dma_copy(dst = %x, src = %a)
  nki.return %x
}
