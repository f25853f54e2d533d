// RUN: gpsimd-opt %s --split-input-file -p raise-sorts | filecheck %s

// Two rounds become one call, and their positions one copy.
nki.kernel @argsort(%x: !nki.tensor<float32[1, 16], hbm>, %y: !nki.tensor<uint32[1, 16], hbm>) {
  nki.assume "finite-keys"
  %left = nki.alloc : !nki.tensor<float32[1, 16], sbuf>
  %order = nki.alloc : !nki.tensor<uint32[1, 16], sbuf>
  %top = nki.alloc : !nki.tensor<float32[1, 8], sbuf>
  nki.dma_copy(dst = %left, src = %x)
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:1, 0:8])
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:1, 8:16])
  nki.dma_copy(dst = %y, src = %order)
  nki.return %y
}

// CHECK-LABEL: @argsort
// CHECK:       gpsimd.call @sort0 ins(%left) outs(%claims) {{.*}}--assume finite-keys
// CHECK:       nki.max8(dst = %top, src = %left) {unless = ["sort0"]}
// CHECK:       nki.tensor_copy(dst = %order, src = %claims, engine = vector) {only_if = "sort0"}
// CHECK:       irregular.sort @sort0 {{.*}} with (results = [claims], count = 16,

// -----

// Without the assumption a key may be NaN, or be found again after it was struck out.
nki.kernel @unknown_keys(%x: !nki.tensor<float32[1, 16], hbm>) {
  %left = nki.alloc : !nki.tensor<float32[1, 16], sbuf>
  %values = nki.alloc : !nki.tensor<float32[1, 16], sbuf>
  nki.dma_copy(dst = %left, src = %x)
  nki.max8(dst = %values[0:1, 0:8], src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %values[0:1, 0:8], imm = -1.0)
  nki.max8(dst = %values[0:1, 8:16], src = %left)
  nki.dma_copy(dst = %x, src = %values)
  nki.return %x
}

// CHECK-LABEL: @unknown_keys
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined {{.*}}--assume finite-keys
