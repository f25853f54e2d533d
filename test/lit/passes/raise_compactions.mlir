// RUN: gpsimd-opt %s -p raise-compactions | filecheck %s

// Eight lookups need no loop. Nothing bounds the indices, so the operator checks them.
nki.kernel @masked(%ids: !nki.tensor<int32[8, 1], hbm>, %table: !nki.tensor<float32[50, 4], hbm>, %out: !nki.tensor<float32[8, 4], hbm>) {
  nki.assume "masked-is-zero"
  %index = nki.alloc : !nki.tensor<int32[8, 1], sbuf>
  %mask = nki.alloc : !nki.tensor<float32[8, 1], sbuf>
  %rows = nki.alloc : !nki.tensor<float32[8, 4], sbuf>
  nki.dma_copy(dst = %index, src = %ids)
  nki.tensor_scalar(dst = %mask, data = %index, op0 = less, operand0 = 5)
  nki.dma_copy(dst = %rows, src = ap(%table, [[4, 8], [1, 4]], vector_offset = %index below 50 by 16 bytes))
  nki.tensor_scalar(dst = %rows, data = %rows, op0 = multiply, operand0 = %mask)
  nki.dma_copy(dst = %out, src = %rows)
  nki.return %out
}
// CHECK-LABEL: @masked
// CHECK:       nki.dma_copy(dst = %rows, {{.*}} {unless = ["compact0"]}
// CHECK:       nki.tensor_scalar({{.*}}data = %mask, op0 = not_equal{{.*}} {only_if = "compact0"}
// CHECK:       nki.dma_copy(dst = {{.*}}%out{{.*}}, src = %zeros) {only_if = "compact0"}
// CHECK:       gpsimd.call{{.*}}--assume masked-is-zero
// CHECK:       nki.dma_copy(dst = %hit_rows, src = ap(%table, {{.*}}vector_offset = %pairs[0:128, 0:1] below 50
// CHECK-NEXT:  nki.dma_copy(dst = ap(%out, {{.*}}vector_offset = %pairs[0:128, 1:2] below 8 by 16 bytes), src = %hit_rows, oob_mode = skip)
// CHECK-NEXT:  nki.dma_copy(dst = %out, src = %rows) {unless = ["compact0"]}
// CHECK:       irregular.compact @compact0 {{.*}} with (padding = 8, bound = 50,
