builtin.module {
  nki.kernel @kernel(%ids: !nki.tensor<int32[130, 1], hbm>, %table: !nki.tensor<int32[100, 1], hbm>, prime = 97) {
    nki.frozen %table = [0, 40503, 81006, 121509, 162012, 202515, 243018, 283521, 324024, 364527, 405030, 445533, 486036, 526539, 567042, 607545, 648048, 688551, 729054, 769557, 810060, 850563, 891066, 931569, 972072, 1012575, 1053078, 1093581, 1134084, 1174587, 1215090, 1255593, 1296096, 1336599, 1377102, 1417605, 1458108, 1498611, 1539114, 1579617, 1620120, 1660623, 1701126, 1741629, 1782132, 1822635, 1863138, 1903641, 1944144, 1984647, 2025150, 2065653, 2106156, 2146659, 2187162, 2227665, 2268168, 2308671, 2349174, 2389677, 2430180, 2470683, 2511186, 2551689, 2592192, 2632695, 2673198, 2713701, 2754204, 2794707, 2835210, 2875713, 2916216, 2956719, 2997222, 3037725, 3078228, 3118731, 3159234, 3199737, 3240240, 3280743, 3321246, 3361749, 3402252, 3442755, 3483258, 3523761, 3564264, 3604767, 3645270, 3685773, 3726276, 3766779, 3807282, 3847785, 3888288, 3928791, 3969294, 4009797]
    nki.range %ids in [0, 99]
    %out = nki.alloc : !nki.tensor<int32[130, 1], shared_hbm>
    %index = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
    nki.dma_copy(dst = %index, src = %ids[0:128, 0:1])
    %x = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
    nki.dma_copy(dst = %x, src = ap(%table, [[1, 128], [1, 1]], vector_offset = %index below 100 by 4 bytes)) {region = #irregular.member<@region0, src_index = in 0>}
    %rest = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
    nki.tensor_scalar(dst = %rest, data = %x, op0 = multiply, operand0 = 0.010309278350515464) {region = #irregular.member<@region0>}
    %0 = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
    nki.tensor_scalar(dst = %0, data = %rest, op0 = multiply, operand0 = 97) {region = #irregular.member<@region0>}
    nki.tensor_tensor(dst = %rest, data1 = %x, data2 = %0, op = subtract) {region = #irregular.member<@region0>}
    %1 = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
    nki.tensor_scalar(dst = %1, data = %rest, op0 = less, operand0 = 0) {region = #irregular.member<@region0>}
    %2 = nki.alloc : !nki.tensor<int32[128, 1], sbuf>
    nki.tensor_scalar(dst = %2, data = %1, op0 = multiply, operand0 = 97) {region = #irregular.member<@region0>}
    nki.tensor_tensor(dst = %rest, data1 = %rest, data2 = %2, op = add) {region = #irregular.member<@region0, out 0>}
    nki.dma_copy(dst = %out[0:128, 0:1], src = %rest)
    %index_1 = nki.alloc : !nki.tensor<int32[2, 1], sbuf>
    nki.dma_copy(dst = %index_1, src = %ids[128:130, 0:1])
    %x_1 = nki.alloc : !nki.tensor<int32[2, 1], sbuf>
    nki.dma_copy(dst = %x_1, src = ap(%table, [[1, 2], [1, 1]], vector_offset = %index_1 below 100 by 4 bytes)) {region = #irregular.member<@region0, tile 1, src_index = in 0>}
    %rest_1 = nki.alloc : !nki.tensor<int32[2, 1], sbuf>
    nki.tensor_scalar(dst = %rest_1, data = %x_1, op0 = multiply, operand0 = 0.010309278350515464) {region = #irregular.member<@region0, tile 1>}
    %3 = nki.alloc : !nki.tensor<int32[2, 1], sbuf>
    nki.tensor_scalar(dst = %3, data = %rest_1, op0 = multiply, operand0 = 97) {region = #irregular.member<@region0, tile 1>}
    nki.tensor_tensor(dst = %rest_1, data1 = %x_1, data2 = %3, op = subtract) {region = #irregular.member<@region0, tile 1>}
    %4 = nki.alloc : !nki.tensor<int32[2, 1], sbuf>
    nki.tensor_scalar(dst = %4, data = %rest_1, op0 = less, operand0 = 0) {region = #irregular.member<@region0, tile 1>}
    %5 = nki.alloc : !nki.tensor<int32[2, 1], sbuf>
    nki.tensor_scalar(dst = %5, data = %4, op0 = multiply, operand0 = 97) {region = #irregular.member<@region0, tile 1>}
    nki.tensor_tensor(dst = %rest_1, data1 = %rest_1, data2 = %5, op = add) {region = #irregular.member<@region0, tile 1, out 0>}
    nki.dma_copy(dst = %out[128:130, 0:1], src = %rest_1)
    nki.return %out
  }
  irregular.table @table_0 : !nki.tensor<int32[100, 1], hbm> = [0, 40503, 81006, 121509, 162012, 202515, 243018, 283521, 324024, 364527, 405030, 445533, 486036, 526539, 567042, 607545, 648048, 688551, 729054, 769557, 810060, 850563, 891066, 931569, 972072, 1012575, 1053078, 1093581, 1134084, 1174587, 1215090, 1255593, 1296096, 1336599, 1377102, 1417605, 1458108, 1498611, 1539114, 1579617, 1620120, 1660623, 1701126, 1741629, 1782132, 1822635, 1863138, 1903641, 1944144, 1984647, 2025150, 2065653, 2106156, 2146659, 2187162, 2227665, 2268168, 2308671, 2349174, 2389677, 2430180, 2470683, 2511186, 2551689, 2592192, 2632695, 2673198, 2713701, 2754204, 2794707, 2835210, 2875713, 2916216, 2956719, 2997222, 3037725, 3078228, 3118731, 3159234, 3199737, 3240240, 3280743, 3321246, 3361749, 3402252, 3442755, 3483258, 3523761, 3564264, 3604767, 3645270, 3685773, 3726276, 3766779, 3807282, 3847785, 3888288, 3928791, 3969294, 4009797]
  irregular.map @region0 tiles [128, 2] (%0: int32[1] in [0, 99]) -> (int32[1]) attributes {premises = #nki.literal<["--freeze table", "--range ids=0:99"]>} {
    %1 = irregular.checked_index %0 below 100
    %2 = irregular.lookup @table_0[%1] : i32
    %3 = arith.sitofp %2 : i32 to f32
    %4 = arith.constant 0.010309278 : f32
    %5 = arith.mulf %3, %4 : f32
    %6 = irregular.round %5
    %7 = arith.sitofp %6 : i32 to f32
    %8 = arith.constant 9.700000e+01 : f32
    %9 = arith.mulf %7, %8 : f32
    %10 = irregular.round %9
    %11 = arith.subi %2, %10 : i32
    %12 = arith.sitofp %11 : i32 to f32
    %13 = arith.constant 0.000000e+00 : f32
    %14 = arith.cmpf olt, %12, %13 : f32
    %15 = arith.extui %14 : i1 to i32
    %16 = arith.sitofp %15 : i32 to f32
    %17 = irregular.round %16
    %18 = arith.sitofp %17 : i32 to f32
    %19 = arith.constant 9.700000e+01 : f32
    %20 = arith.mulf %18, %19 : f32
    %21 = irregular.round %20
    %22 = arith.addi %11, %21 : i32
    irregular.yield %22 : i32
  }
}

