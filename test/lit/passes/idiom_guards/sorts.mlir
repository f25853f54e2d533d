// RUN: gpsimd-opt %s --split-input-file -p 'raise-sorts,select-idioms{offload=always}' | filecheck %s

// Each later kernel differs from this one in one respect.
nki.kernel @plain(%x: !nki.tensor<float32[16, 16], hbm>, %y: !nki.tensor<uint32[16, 16], hbm>) {
  nki.assume "finite-keys"
  %left = nki.alloc : !nki.tensor<float32[16, 16], sbuf>
  %order = nki.alloc : !nki.tensor<uint32[16, 16], sbuf>
  %top = nki.alloc : !nki.tensor<float32[16, 8], sbuf>
  nki.dma_copy(dst = %left, src = %x)
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 0:8])
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 8:16])
  nki.dma_copy(dst = %y, src = %order)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @plain
// CHECK:       gpsimd.call

// -----

// A round is in a no_reorder block.
nki.kernel @pinned(%x: !nki.tensor<float32[16, 16], hbm>, %y: !nki.tensor<uint32[16, 16], hbm>) {
  nki.assume "finite-keys"
  %left = nki.alloc : !nki.tensor<float32[16, 16], sbuf>
  %order = nki.alloc : !nki.tensor<uint32[16, 16], sbuf>
  %top = nki.alloc : !nki.tensor<float32[16, 8], sbuf>
  nki.dma_copy(dst = %left, src = %x)
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 0:8])
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 8:16]) {no_reorder = "first"}
  nki.dma_copy(dst = %y, src = %order)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @pinned(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}its order is pinned

// -----

// A schedule may refer to a round.
nki.kernel @named(%x: !nki.tensor<float32[16, 16], hbm>, %y: !nki.tensor<uint32[16, 16], hbm>) {
  nki.assume "finite-keys"
  %left = nki.alloc : !nki.tensor<float32[16, 16], sbuf>
  %order = nki.alloc : !nki.tensor<uint32[16, 16], sbuf>
  %top = nki.alloc : !nki.tensor<float32[16, 8], sbuf>
  nki.dma_copy(dst = %left, src = %x)
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 0:8])
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 8:16], name = "last")
  nki.dma_copy(dst = %y, src = %order)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @named(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}an instruction has a name

// -----

// The load waits for a later instruction, and the call would come between them.
nki.kernel @backward(%x: !nki.tensor<float32[16, 16], hbm>, %y: !nki.tensor<uint32[16, 16], hbm>) {
  nki.assume "finite-keys"
  %left = nki.alloc : !nki.tensor<float32[16, 16], sbuf>
  %order = nki.alloc : !nki.tensor<uint32[16, 16], sbuf>
  %top = nki.alloc : !nki.tensor<float32[16, 8], sbuf>
  nki.dma_copy(dst = %left, src = %x) {depends_on = #nki.literal<[0]>}
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 0:8])
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 8:16])
  nki.dma_copy(dst = %y, src = %order)
  %spare = nki.alloc : !nki.tensor<float32[1, 1], sbuf>
  nki.memset(dst = %spare, value = 0.0) {event = #nki.literal<0>}
  nki.return %y
}
// CHECK-LABEL: nki.kernel @backward(
// CHECK-NOT:   gpsimd.call
// CHECK:       irregular.declined{{.*}}after a later one

// -----

// The first round sees one key sixteen times.
nki.kernel @indirect(%x: !nki.tensor<float32[16, 16], hbm>, %y: !nki.tensor<uint32[16, 16], hbm>) {
  nki.assume "finite-keys"
  %left = nki.alloc : !nki.tensor<float32[16, 16], sbuf>
  %order = nki.alloc : !nki.tensor<uint32[16, 16], sbuf>
  %top = nki.alloc : !nki.tensor<float32[16, 8], sbuf>
  %lanes = nki.alloc : !nki.tensor<uint16[16, 1], sbuf>
  nki.memset(dst = %lanes, value = 0)
  nki.dma_copy(dst = %left, src = %x)
  nki.max8(dst = %top, src = ap(%left, [[16, 16], [0, 16]], lane_offset = %lanes below 16 by 4 bytes))
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 0:8])
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 8:16])
  nki.dma_copy(dst = %y, src = %order)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @indirect(
// CHECK-NOT:   gpsimd.call

// -----

// Keys of this type may be rounded wherever they are read.
nki.kernel @tfloat32(%x: !nki.tensor<float32[16, 16], hbm>, %y: !nki.tensor<uint32[16, 16], hbm>) {
  nki.assume "finite-keys"
  %left = nki.alloc : !nki.tensor<tfloat32[16, 16], sbuf>
  %order = nki.alloc : !nki.tensor<uint32[16, 16], sbuf>
  %top = nki.alloc : !nki.tensor<float32[16, 8], sbuf>
  nki.dma_copy(dst = %left, src = %x)
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 0:8])
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 8:16])
  nki.dma_copy(dst = %y, src = %order)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @tfloat32(
// CHECK-NOT:   gpsimd.call

// -----

// The first positions are written over the keys.
nki.kernel @aliased(%x: !nki.tensor<float32[16, 16], hbm>, %y: !nki.tensor<uint32[16, 16], hbm>) {
  nki.assume "finite-keys"
  nki.assume "placed-tiles"
  %left = nki.alloc at <[0, 0]> : !nki.tensor<float32[16, 16], sbuf>
  %order = nki.alloc at <[0, 0]> : !nki.tensor<uint32[16, 16], sbuf>
  %top = nki.alloc : !nki.tensor<float32[16, 8], sbuf>
  nki.dma_copy(dst = %left, src = %x)
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 0:8])
  nki.max8(dst = %top, src = %left)
  nki.nc_match_replace8(dst = %left, data = %left, vals = %top, imm = -1.0, dst_idx = %order[0:16, 8:16])
  nki.dma_copy(dst = %y, src = %order)
  nki.return %y
}
// CHECK-LABEL: nki.kernel @aliased(
// CHECK-NOT:   gpsimd.call
