// RUN: gpsimd-opt %s --split-input-file -p 'select-regions{offload=always}' | UNCHANGED

// The price is ignored on request.
nki.kernel @cheap(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  nki.tensor_tensor(dst = %b, data1 = %a, data2 = %a, op = add) {region = #irregular.member<@f, data1 = in 0, out 0>}
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
irregular.map @f tiles [8] (%v: int32[4]) -> (int32[4]) {
  %r = arith.addi %v, %v : i32
  irregular.yield %r : i32
}
