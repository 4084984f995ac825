// A product with a bias and a ReLU, and its schedule: tile, fuse, vectorize, hoist, bufferize. mlir-opt takes it too.
//   pyopt examples/transform_schedule.mlir --transform-interpreter --check-each
#same = affine_map<(i, j) -> (i, j)>

func.func @main(%a: tensor<24x40xf32>, %b: tensor<40x32xf32>, %bias: tensor<32xf32>) -> tensor<24x32xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<24x32xf32>
  %start = linalg.broadcast ins(%bias : tensor<32xf32>) outs(%empty : tensor<24x32xf32>) dimensions = [0]
  %product = linalg.matmul ins(%a, %b : tensor<24x40xf32>, tensor<40x32xf32>)
      outs(%start : tensor<24x32xf32>) -> tensor<24x32xf32>
  %relu = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel", "parallel"]}
      outs(%product : tensor<24x32xf32>) {
  ^bb0(%x: f32):
    %y = arith.maximumf %x, %zero : f32
    linalg.yield %y : f32
  } -> tensor<24x32xf32>
  return %relu : tensor<24x32xf32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.consumed}) {
    %relu = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loops:2 = transform.structured.fuse %relu tile_sizes [6, 16]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)

    %product = transform.structured.match ops{["linalg.matmul"]} in %loops#1 : (!transform.any_op) -> !transform.any_op
    %step, %k = transform.structured.tile_using_for %product tile_sizes [0, 0, 1]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)

    %main = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %vectors = transform.structured.vectorize_children_and_apply_patterns %main
        : (!transform.any_op) -> !transform.any_op
    %all = transform.structured.match ops{["scf.for"]} in %vectors : (!transform.any_op) -> !transform.any_op
    transform.apply_licm to %all : !transform.any_op
    transform.loop.hoist_loop_invariant_subsets %all : !transform.any_op
    %buffers = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root
        {bufferize_function_boundaries = true} : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
