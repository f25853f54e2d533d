// RUN: gpsimd-opt %s -t gpsimd-plan | filecheck %s

// A tile that starts inside a quadrant is extended downwards, and the second site is ordered
// after each chunk of the first one's output.
nki.kernel @two_calls(%ids: !nki.tensor<int32[8, 1], hbm>, %spare: !nki.tensor<int32[1, 1], hbm>, k = 3) {
  nki.frozen %spare = [0]
  nki.range %ids in [0, 9]
  nki.assume "uint32-wraps"
  %a = nki.alloc : !nki.tensor<int32[64, 1], sbuf>
  %b = nki.alloc : !nki.tensor<float32[60, 4], sbuf>
  nki.dma_copy(dst = %a[0:8, 0:1], src = %ids)
  gpsimd.call @first ins(%a[5:45, 0:1]) outs(%b)
  gpsimd.call @second ins() outs(%a)
  nki.return None
}

// CHECK:      "format_version": 1,
// CHECK:      "entry": "first__s0",
// CHECK:      {"shape": [40, 1], "dtype": "int32", "partition_start": 5, "chunks": [{{\[}}-5, 32], [27, 13]]}
// CHECK:      {"role": "join", "arg": 0, "chunk": 0, "tag": 1051136},
// CHECK:      {"action": "call", "markers": [1051136, 1051137], "entry": "first__s0"},
// CHECK:      "entry": "second__s1",
// CHECK:      {"role": "start", "arg": 0, "chunk": 0, "tag": 1052672},
// CHECK-NEXT: {"role": "order", "arg": 0, "chunk": 0, "tag": 1055744},
// CHECK-NEXT: {"role": "order", "arg": 0, "chunk": 1, "tag": 1055745},
// CHECK-NEXT: {"role": "fill", "arg": 0, "chunk": 0, "tag": 1054208},
// CHECK:      {"name": "k", "constant": "3"}
// CHECK:      "unused_arguments": ["spare"],
// CHECK:      "frozen": {"spare": "df3f619804a92fdb4057192dc43dd748ea778adc52bc498ce80524c014b81119"},
// CHECK-NEXT: "ranges": {"ids": [0, 9]},
// CHECK-NEXT: "assumptions": ["uint32-wraps"],
