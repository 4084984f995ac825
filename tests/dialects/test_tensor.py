import pytest

from pyopt import ir
from pyopt.dialects import tensor
from pyopt.syntax import parse_type
from tests.support import assert_prints_as_upstream, assert_rejected, parse

ARGUMENTS = "%i: index, %f: f32, %t: tensor<4x6xf32>, %d: tensor<?x1x?xf32>, %u: tensor<*xf32>, %s: tensor<2xindex>"


def function(body):
    return f"func.func @f({ARGUMENTS}) {{\n{body}\nreturn\n}}"


def first_op(body):
    return next(op for op in parse(function(body)).walk() if op.name.startswith("tensor."))


def test_every_op_prints_as_upstream():
    body = """
      %0 = tensor.empty(%i) {tag} : tensor<?x2xf32, "encoded">
      %1 = tensor.splat %f : tensor<3xf32>
      %2 = tensor.splat %f[%i, %i] : tensor<?x?xf32>
      %3 = tensor.from_elements %f, %f : tensor<1x2xf32>
      %4 = tensor.from_elements : tensor<0xf32>
      %5 = tensor.generate %i { ^bb0(%a: index, %b: index): tensor.yield %f : f32 } {tag} : tensor<?x2xf32>
      %6 = tensor.generate { tensor.yield %f : f32 } : tensor<f32>
      %7 = tensor.pad %t nofold low[1, %i] high[2, 0] {
        ^bb0(%a: index, %b: index): tensor.yield %f : f32
      } : tensor<4x6xf32> to tensor<7x9xf32>
      %8 = tensor.concat dim(1) %t, %2 : (tensor<4x6xf32>, tensor<?x?xf32>) -> tensor<4x?xf32>
      %9 = tensor.dim {tag} %u, %i : tensor<*xf32>
      %10 = tensor.rank %u : tensor<*xf32>
      %11 = tensor.extract %6[] : tensor<f32>
      %12 = tensor.insert %f into %t[%i, %9] : tensor<4x6xf32>
      %13 = tensor.extract_slice %t[%i, 1][1, 3][1, 2] : tensor<4x6xf32> to tensor<3xf32>
      %14 = tensor.insert_slice %13 into %t[0, %i][3, 1][%i, 1] : tensor<3xf32> into tensor<4x6xf32>
      %15 = tensor.cast %t : tensor<4x6xf32> to tensor<*xf32>
      %16 = tensor.bitcast %t : tensor<4x6xf32> to tensor<4x?xui32>
      %17 = tensor.collapse_shape %d [[0, 1], [2]] : tensor<?x1x?xf32> into tensor<?x?xf32>
      %18 = tensor.expand_shape %17 [[0], [1, 2]] output_shape [%i, 2, %i] : tensor<?x?xf32> into tensor<?x2x?xf32>
      %19 = tensor.expand_shape %6 [] output_shape [1, 1] : tensor<f32> into tensor<1x1xf32>
      %20 = tensor.reshape %t(%s) : (tensor<4x6xf32>, tensor<2xindex>) -> tensor<3x8xf32>
      %21 = scf.forall (%a) in (2) shared_outs(%o = %t) -> (tensor<4x6xf32>) {
        scf.forall.in_parallel {
          tensor.parallel_insert_slice %13 into %o[%a, 0][1, 3][1, 1] : tensor<3xf32> into tensor<4x6xf32>
        }
      }
    """
    assert_prints_as_upstream(function(body))


INVALID = """
    tensor.empty() : tensor<?xf32> | needs 1 dynamic size
    tensor.splat %i : tensor<2xf32> | to be f32, not index
    tensor.from_elements %f : tensor<2xf32> | holds 2
    tensor.generate { tensor.yield %f : f32 } : tensor<2xf32> | takes 1 index argument
    tensor.generate { tensor.yield %i : index } : tensor<f32> | must yield an element
    tensor.pad %s low[1] high[1] { ^b(%a: index): tensor.yield %i : index } : tensor<2xindex> to tensor<5xindex> | [4]
    tensor.concat dim(2) %t : (tensor<4x6xf32>) -> tensor<4x6xf32> | joins along dimension 2
    tensor.concat dim(0) %s, %s : (tensor<2xindex>, tensor<2xindex>) -> tensor<5xindex> | sizes [2, 2]
    tensor.extract %t[%i] : tensor<4x6xf32> | needs 2 subscripts
    tensor.extract_slice %t[0][1, 1][1, 1] : tensor<4x6xf32> to tensor<f32> | needs 2 offsets
    tensor.extract_slice %t[0, -1][1, 1][1, 1] : tensor<4x6xf32> to tensor<f32> | negative offset -1
    tensor.extract_slice %t[0, 0][%i, 2][1, 1] : tensor<4x6xf32> to tensor<2xf32> | sizes [?, 2]
    tensor.extract_slice %t[0, 2][1, 3][1, 2] : tensor<4x6xf32> to tensor<3xf32> | index 6 in dimension 1
    tensor.parallel_insert_slice %s into %s[0][2][1] : tensor<2xindex> into tensor<2xindex> | scf.forall.in_parallel
    tensor.cast %t : tensor<4x6xf32> to tensor<?x5xf32> | compatible shapes
    tensor.bitcast %t : tensor<4x6xf32> to tensor<4x6xi16> | element width
    tensor.collapse_shape %t [[1, 0]] : tensor<4x6xf32> into tensor<24xf32> | once and in order
    tensor.collapse_shape %t [[0, 1]] : tensor<4x6xf32> into tensor<?xf32> | into the shape [24]
    tensor.collapse_shape %t [] : tensor<4x6xf32> into tensor<f32> | to be 1
    tensor.expand_shape %s [[0, 1]] output_shape [2] : tensor<2xindex> into tensor<2x1xindex> | needs 2 sizes
    tensor.reshape %t(%s) : (tensor<4x6xf32>, tensor<2xindex>) -> tensor<24xf32> | exactly 1 size
    tensor.reshape %t(%s) : (tensor<4x6xf32>, tensor<2xindex>) -> tensor<5x5xf32> | same number of elements
"""


@pytest.mark.parametrize("case", INVALID.strip().splitlines(), ids=str.strip)
def test_invalid_op_is_rejected(case):
    op, words = case.split(" | ")
    assert_rejected(function(f"{op} // here"), words)


@pytest.mark.parametrize(
    ("result", "dropped", "kept"),
    [("1x1x3", (), (0, 1, 2)), ("1x3", (0,), (1, 2)), ("3", (0, 1), (2,))],
)
def test_slice_drops_the_earliest_unit_dimensions(result, dropped, kept):
    op = first_op(f"tensor.extract_slice %d[0, 0, 0][1, 1, 3][1, 1, 1] : tensor<?x1x?xf32> to tensor<{result}xf32>")
    assert (op.dropped_dims, op.kept_dims) == (dropped, kept)


def test_result_sizes_prefer_the_type():
    op = first_op("tensor.expand_shape %s [[0, 1]] output_shape [%i, 1] : tensor<2xindex> into tensor<2x1xindex>")
    assert op.result_sizes == (2, 1)


def test_builders_infer_valid_types():
    module = parse(function(""))
    end = next(op for op in module.walk() if op.name == "func.return")
    builder, size = ir.Builder.before(end), end.block.arguments[0]
    empty = builder.emit(tensor.Empty.of([size, 6], ir.F32))
    part = builder.emit(tensor.ExtractSlice.of(empty, [0, size], [size, 4], [1, 1]))
    split = builder.emit(tensor.ExpandShape.of(part, [[0], [1, 2]], [size, 2, 2]))
    merged = builder.emit(tensor.CollapseShape.of(split, [[0, 1], [2]]))
    builder.emit(tensor.InsertSlice(part, empty, [0, 0], [size, 4], [1, 1]))
    ir.verify(module)
    assert merged.type is parse_type("tensor<?x2xf32>")
    assert tensor.padded_type(merged.type, [1, 1], [0, 2]) is parse_type("tensor<?x5xf32>")


@pytest.mark.parametrize(
    ("result", "valid"),
    [("tensor<?xf32>", True), ("tensor<*xf32>", True), ("tensor<3xf32>", False), ("memref<2xf32>", False)],
)
def test_can_cast(result, valid):
    assert tensor.can_cast(parse_type("tensor<2xf32>"), parse_type(result)) == valid
