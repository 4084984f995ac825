// A product with a bias and a ReLU, and its schedule: pack, tile, fuse, vectorize, bufferize. mlir-opt takes it too.
//   pyopt examples/transform_schedule.mlir --transform-interpreter --check-each
!A = tensor<20x40xf32>
!B = tensor<40x35xf32>
!Bias = tensor<35xf32>
!C = tensor<20x35xf32>
#same = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>

func.func @main(%a: !A, %b: !B, %bias: !Bias) -> !C {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !C
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !C) -> !C
  %product = linalg.matmul ins(%a, %b : !A, !B) outs(%zeros : !C) -> !C
  %relu = linalg.generic {indexing_maps = [#column, #same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%bias, %product : !Bias, !C) outs(%empty : !C) {
  ^bb0(%offset: f32, %x: f32, %unused: f32):
    %sum = arith.addf %x, %offset : f32
    %y = arith.maximumf %sum, %zero : f32
    linalg.yield %y : f32
  } -> !C
  return %relu : !C
}

!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op {transform.consumed}) {
    %main = transform.structured.match ops{["func.func"]} in %root : (!op) -> !op
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %main : (!op) -> !op
    %relu = transform.structured.match ops{["linalg.generic"]} in %main : (!op) -> !op

    // Both factors become panels that the innermost loop reads in order. Ragged edges are padded.
    %packed = transform.structured.pack %matmul packed_sizes = [6, 16, 0] : (!op) -> !op
    %unpack = transform.get_consumers_of_result %packed[0] : (!op) -> !op
    %pack_b = transform.get_producer_of_operand %packed[1] : (!op) -> !op
    %product, %panels, %none = transform.structured.pack_transpose %pack_b with_compute_op(%packed) outer_perm = [1, 0]
        : (!op, !op) -> (!op, !op, !op)
    transform.apply_cse to %main : !op
    transform.apply_patterns to %main { transform.apply_patterns.canonicalization } : !op
    %fills = transform.structured.match ops{["linalg.fill"]} in %main : (!op) -> !op

    // Each tile of 6x16 is computed from start to finish, and a panel of B serves a whole column of them.
    %tile, %columns, %rows = transform.structured.tile_using_for %relu tile_sizes [6, 16] interchange = [1, 0]
        : (!op) -> (!op, !op, !op)
    %0, %rows0 = transform.structured.fuse_into_containing_op %unpack into %rows : (!op, !op) -> (!op, !op)
    %inner, %rows1 = transform.structured.fuse_into_containing_op %product into %rows0 : (!op, !op) -> (!op, !op)
    %zeros, %rows2 = transform.structured.fuse_into_containing_op %fills into %rows1 : (!op, !op) -> (!op, !op)
    transform.apply_patterns to %main {
      transform.apply_patterns.linalg.decompose_pack_unpack
      transform.apply_patterns.tensor.fold_tensor_empty
      transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices
      transform.apply_patterns.canonicalization
    } : !op
    %packs = transform.structured.match ops{["linalg.pack"]} in %main : (!op) -> !transform.op<"linalg.pack">
    %lowered:3 = transform.structured.lower_pack %packs : (!transform.op<"linalg.pack">)
        -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">, !transform.op<"linalg.transpose">)

    // The tile stays in registers while a loop runs over the terms of its sums.
    %generics = transform.structured.match ops{["linalg.generic"]} in %columns : (!op) -> !op
    %kernel, %epilogue = transform.split_handle %generics : (!op) -> (!op, !op)
    %step, %terms = transform.structured.tile_using_for %kernel tile_sizes [1] : (!op) -> (!op, !op)
    transform.structured.vectorize %step : !op
    transform.apply_patterns to %main {
      transform.apply_patterns.vector.reduction_to_contract
      transform.apply_patterns.vector.transfer_permutation_patterns
      transform.apply_patterns.canonicalization
    } : !op
    transform.loop.hoist_loop_invariant_subsets %terms : !op
    %buffers = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root
        {bufferize_function_boundaries = true} : (!op) -> !op
    transform.yield
  }
}
