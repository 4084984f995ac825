// A real export: a PyTorch classifier with a dynamic batch, as torch-mlir 20261001 emits it. It needs no edits.
//   pyopt examples/exported_classifier.mlir --cpu-pipeline | pyopt-run - --random-inputs --engine native
#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (d1)>
#map2 = affine_map<(d0, d1) -> (d0)>
#map3 = affine_map<(d0, d1) -> (d0, 0)>
module {
  func.func @main(%arg0: tensor<?x12xf32>) -> tensor<?x5xf32> {
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %c0_i64 = arith.constant 0 : i64
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense_resource<torch_tensor_5_torch.float32> : tensor<5xf32>
    %cst_2 = arith.constant dense_resource<torch_tensor_5_16_torch.float32> : tensor<5x16xf32>
    %cst_3 = arith.constant dense_resource<torch_tensor_16_torch.float32> : tensor<16xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_16_12_torch.float32> : tensor<16x12xf32>
    %0 = tensor.empty() : tensor<12x16xf32>
    %transposed = linalg.transpose ins(%cst_4 : tensor<16x12xf32>) outs(%0 : tensor<12x16xf32>) permutation = [1, 0] 
    %dim = tensor.dim %arg0, %c0 : tensor<?x12xf32>
    %1 = tensor.empty(%dim) : tensor<?x16xf32>
    %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %3 = linalg.matmul ins(%arg0, %transposed : tensor<?x12xf32>, tensor<12x16xf32>) outs(%2 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%3, %cst_3 : tensor<?x16xf32>, tensor<16xf32>) outs(%1 : tensor<?x16xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %22 = arith.addf %in, %in_6 : f32
      linalg.yield %22 : f32
    } -> tensor<?x16xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%4 : tensor<?x16xf32>) outs(%1 : tensor<?x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %22 = arith.cmpf ugt, %in, %cst : f32
      %23 = arith.select %22, %in, %cst : f32
      linalg.yield %23 : f32
    } -> tensor<?x16xf32>
    %6 = tensor.empty() : tensor<16x5xf32>
    %transposed_5 = linalg.transpose ins(%cst_2 : tensor<5x16xf32>) outs(%6 : tensor<16x5xf32>) permutation = [1, 0] 
    %7 = tensor.empty(%dim) : tensor<?x5xf32>
    %8 = linalg.fill ins(%cst : f32) outs(%7 : tensor<?x5xf32>) -> tensor<?x5xf32>
    %9 = linalg.matmul ins(%5, %transposed_5 : tensor<?x16xf32>, tensor<16x5xf32>) outs(%8 : tensor<?x5xf32>) -> tensor<?x5xf32>
    %10 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%9, %cst_1 : tensor<?x5xf32>, tensor<5xf32>) outs(%7 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %22 = arith.addf %in, %in_6 : f32
      linalg.yield %22 : f32
    } -> tensor<?x5xf32>
    %11 = tensor.empty(%dim) : tensor<?xi64>
    %12 = linalg.fill ins(%c0_i64 : i64) outs(%11 : tensor<?xi64>) -> tensor<?xi64>
    %13 = tensor.empty(%dim) : tensor<?xf32>
    %14 = linalg.fill ins(%cst_0 : f32) outs(%13 : tensor<?xf32>) -> tensor<?xf32>
    %15:2 = linalg.generic {indexing_maps = [#map, #map2, #map2], iterator_types = ["parallel", "reduction"]} ins(%10 : tensor<?x5xf32>) outs(%14, %12 : tensor<?xf32>, tensor<?xi64>) {
    ^bb0(%in: f32, %out: f32, %out_6: i64):
      %22 = linalg.index 1 : index
      %23 = arith.index_cast %22 : index to i64
      %24 = arith.maximumf %in, %out : f32
      %25 = arith.cmpf ogt, %in, %out : f32
      %26 = arith.select %25, %23, %out_6 : i64
      linalg.yield %24, %26 : f32, i64
    } -> (tensor<?xf32>, tensor<?xi64>)
    %expanded = tensor.expand_shape %15#0 [[0, 1]] output_shape [%dim, 1] : tensor<?xf32> into tensor<?x1xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%10, %expanded : tensor<?x5xf32>, tensor<?x1xf32>) outs(%7 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %22 = arith.subf %in, %in_6 : f32
      linalg.yield %22 : f32
    } -> tensor<?x5xf32>
    %17 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%16 : tensor<?x5xf32>) outs(%7 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %out: f32):
      %22 = math.exp %in : f32
      linalg.yield %22 : f32
    } -> tensor<?x5xf32>
    %18 = tensor.empty(%dim) : tensor<?x1xf32>
    %19 = linalg.fill ins(%cst : f32) outs(%18 : tensor<?x1xf32>) -> tensor<?x1xf32>
    %20 = linalg.generic {indexing_maps = [#map, #map3], iterator_types = ["parallel", "reduction"]} ins(%17 : tensor<?x5xf32>) outs(%19 : tensor<?x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %22 = arith.addf %in, %out : f32
      linalg.yield %22 : f32
    } -> tensor<?x1xf32>
    %21 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%17, %20 : tensor<?x5xf32>, tensor<?x1xf32>) outs(%7 : tensor<?x5xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %22 = arith.divf %in, %in_6 : f32
      linalg.yield %22 : f32
    } -> tensor<?x5xf32>
    return %21 : tensor<?x5xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_5_torch.float32: "0x04000000D8D33F3E482CF2BDD864D3BD925E23BEA001013D",
      torch_tensor_5_16_torch.float32: "0x040000008C64003E82D52DBEDC75733E8C8D63BE164D1A3E9095D43D28FD7E3D28E41A3D9CEB803D705DC7BD000417BB08BD9A3D00C8C4BA146D14BE0485FCBD402F41BE9CB0FA3D640183BDECCDD0BD3492933DD81202BE349ACF3D500360BE647FD63D729D2E3E4012623EAC9AA4BDE6074C3E78D77BBDD42984BDC8AEA7BDB06422BEA062F5BD7833CF3D6E1F0A3E68896BBEE832A1BD500BA93D0086C3BBAE5B0CBEE0D36A3EE8A638BDEA6328BE200952BDA8A256BE1EAD5F3E80887CBB8AE64EBE702E46BEA0F11DBEC0C9DC3C2C8ADE3D18AAE6BD784152BE243D8BBD80785C3C820A42BE12F04C3EAEAE613E10BA1FBD8426C2BD206A833D0AC3563E0C7ED8BD167A3CBE382954BDB20A25BE5CEE12BE5CB7F2BD1265073E60D710BCE0C16CBC982E003EC6B3283E64CFD5BD762848BE38C66F3EB8ECAD3DD6640D3E80E87F3B",
      torch_tensor_16_torch.float32: "0x04000000774CB43D0FFD813E75D237BEFE2D903E551980BDFA08F3BD852C27BC5986843DD641CA3D4185023EF69239BE13B6343EACBB7B3E025321BE0B90693E6D472DBE",
      torch_tensor_16_12_torch.float32: "0x0400000030F7C03DD541443E883A59BE3DA4853EFD8782BD0E2887BEA42B1DBEA3D0783EF329283EBF2C633E737486BD2D2CD93D62C9C63C341063BB1D3AE23D5BFE913DA971C2BD75FE313E7848753EAD2074BEC61132BD307C1CBE0043623E83B7A03DBCB33ABE43D4C4BDD8C3C5BAA23789BDA5A3673D7B9C4ABE1D66C33DE123BFBB65D944BE7A395B3EF3F6063C6441E9BC2261DDBD603BC63D0536803E0D80773EE171473E5E327FBE371381BEACEBD1BDD8BC79BEFAC82C3EC7737C3ECACB433EE5AF30BE564FB6BD48251FBE4A7FCE3D9854773DC68A69BE34452ABED27231BE0EC884BD9AC36E3E139B35BEC173393E45A640BE001775BD770C7BBCE94EDBBD8ED608BE6054303E90FB3DBED6095A3EC8F5193E3E3389BE7818D13D34924ABEFE3DFD3DB5ED303E9E804D3EAD20CDBC0248E6BCAB7CDC3D97A75CBDF2BAF33DC2E3C0BC272E32BE4851B43D550649BDFB2BF43D8BD4223C78B2C33DA009A43DD10E4D3E5D66273E04BC133E980C59BE775EC2BD45B48BBE14362C3E6C937A3EE13D013ED2A093BE7352FABD0E3C24BE5DA430BEF7B82B3E5A9687BED4735FBDEAB665BDA9E630BED8D15A3E07F15A3EA349803E7A31CFBDAF3D7A3E358C843EE45AC03DB52A173E4919BEBDA2EEB83DC3CF77BE9A4F7EBEA28E70BD7F2408BEC575BF3D85F388BE83BA4A3E143F1E3E02ED07BD7EFF69BEB4C4493EAC12883E21EF8DBE1528423BE3A53D3D5E40D83D3F19CF3DEC05E73DBA949CBD39028C3E7AE650BDFC2591BE40746B3E29F78FBEA89D9CBC6ED1C4BCDDCC413EFA8F6F3E51B0233E429D4E3EAF44603EB80385BE261DD93CC5C1F73D5403003E90F8693EEA8B81BE4FD1B0BDE2F7CD3CD1A6C9BD15DC67BC0C9108BD40F13CBD2568ED3C52C60B3E1AD33D3E0966D4BD4ED5DA3D9E68EFBD2908843D6A8F3BBE514C7CBC6AB0563ED51DD8BD39665FBDC1CB513DE40BE33D3C8E6C3E8BFC23BE57158BBE9DC083BE97C860BEDAF67C3D6C53C2BD38CF833DCA3F23BE40E9833E7244C23C000A68BEA866043E58D0F1BDE95D00BDA84D40BE23E8B9BC2687DEBB919B6FBE"
    }
  }
#-}
