// RUN: gpsimd-opt %s -p select-regions | filecheck %s
// RUN: gpsimd-opt %s -p 'select-regions{offload=never}' | filecheck %s --check-prefix NEVER

// One addition is cheaper than a call. Its map and marks go, and a priced remark stays.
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
// CHECK-NOT:   {{irregular.member|irregular.map}}
// CHECK:       irregular.declined 1 "too little work to pay for a call" [{{.*}}, {{.*}}] unless "--offload always"
// NEVER:       irregular.declined 1 "offloading is turned off"
