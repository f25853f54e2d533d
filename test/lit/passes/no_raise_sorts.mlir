// RUN: gpsimd-opt %s --split-input-file -p raise-sorts | UNCHANGED

// The second round searches the old keys again, not those that the first one left.
nki.kernel @repeated(%x: !nki.tensor<float32[1, 16], hbm>, %y: !nki.tensor<uint32[1, 16], hbm>) {
  nki.assume "finite-keys"
  %keys = nki.alloc : !nki.tensor<float32[1, 16], sbuf>
  %left = nki.alloc : !nki.tensor<float32[1, 16], sbuf>
  %order = nki.alloc : !nki.tensor<uint32[1, 16], sbuf>
  %top = nki.alloc : !nki.tensor<float32[1, 8], sbuf>
  nki.dma_copy(dst = %keys, src = %x)
  nki.max8(dst = %top, src = %keys)
  nki.nc_match_replace8(dst = %left, data = %keys, vals = %top, imm = -1.0, dst_idx = %order[0:1, 0:8])
  nki.max8(dst = %top, src = %keys)
  nki.nc_match_replace8(dst = %left, data = %keys, vals = %top, imm = -1.0, dst_idx = %order[0:1, 8:16])
  nki.dma_copy(dst = %y, src = %order)
  nki.return %y
}
