// RUN: gpsimd-opt %s --split-input-file -p schedule-operators | UNCHANGED

// A call of a hand-written operator has no map.
nki.kernel @by_hand(%x: !nki.tensor<int32[8, 4], hbm>) {
  %a = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  %b = nki.alloc : !nki.tensor<int32[8, 4], sbuf>
  nki.dma_copy(dst = %a, src = %x)
  gpsimd.call @f ins(%a) outs(%b)
  nki.dma_copy(dst = %x, src = %b)
  nki.return %x
}
