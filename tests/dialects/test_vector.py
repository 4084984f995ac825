import pytest

from pyopt import ir
from pyopt.dialects import vector
from tests.support import assert_prints_as_upstream, assert_rejected, parse

ARGUMENTS = """%i: index, %x: f32, %n: i32, %point: vector<f32>, %one: vector<1xf32>, %row: vector<4xf32>,
    %pair: vector<2xf32>, %grid: vector<2x4xf32>, %ints: vector<4xi32>, %m4: vector<4xi1>, %m24: vector<2x4xi1>,
    %m42: vector<4x2xi1>, %cell: memref<f32>, %line: memref<?xf32>, %plane: memref<8x4xf32>,
    %rows: memref<8xvector<4xf32>>, %gaps: memref<8xf32, strided<[2]>>, %t: tensor<?x?xf32>"""
MATVEC = "indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>]"
TRANSPOSED = "permutation_map = affine_map<(i, j) -> (j, i)>"


def function(body):
    return f"func.func @f({ARGUMENTS}) {{\n{body}\nreturn\n}}"


def first_op(body):
    return parse(function(body)).contents.first.body.entry.first


VALID = {
    "elements": """
        %0 = vector.step : vector<4xindex>
        %1 = vector.from_elements %x, %x : vector<1x2xf32>
        %2:2 = vector.to_elements %pair : vector<2xf32>
        %3 = vector.extract %grid[%i, 3] : f32 from vector<2x4xf32>
        %4 = vector.extract %grid[-1] : vector<4xf32> from vector<2x4xf32>
        %5 = vector.extract %point[] : f32 from vector<f32>
        %6 = vector.extract %row[0] : vector<1xf32> from vector<4xf32>
        %7 = vector.insert %row, %grid[%i] : vector<4xf32> into vector<2x4xf32>
        %8 = vector.insert %x, %point[] : f32 into vector<f32>
        %9 = vector.extract_strided_slice %grid {offsets = [1], sizes = [1], strides = [1]} : vector<2x4xf32> to vector<1x4xf32>
        %10 = vector.insert_strided_slice %pair, %grid {offsets = [1, 2], strides = [1]} : vector<2xf32> into vector<2x4xf32>
        %11 = vector.shuffle %row, %pair [5, -1, 0] : vector<4xf32>, vector<2xf32>
        %12 = vector.shuffle %point, %point [1] : vector<f32>, vector<f32>""",
    "shapes": """
        %0 = vector.broadcast %x : f32 to vector<f32>
        %1 = vector.broadcast %one : vector<1xf32> to vector<3x5xf32>
        %2 = vector.shape_cast %grid : vector<2x4xf32> to vector<8xf32>
        %3 = vector.bitcast %grid : vector<2x4xf32> to vector<2x16xi8>
        %4 = vector.transpose %grid, [1, 0] : vector<2x4xf32> to vector<4x2xf32>""",
    "arithmetic": f"""
        %0 = vector.fma %row, %row, %row : vector<4xf32>
        %1 = vector.reduction <maxnumf>, %row, %x fastmath<nnan> : vector<4xf32> into f32
        %2 = vector.reduction #vector.kind<xor>, %ints : vector<4xi32> into i32
        %3 = vector.multi_reduction <mul>, %grid, %pair {{a}} [1] : vector<2x4xf32> to vector<2xf32>
        %4 = vector.outerproduct %pair, %row : vector<2xf32>, vector<4xf32>
        %5 = vector.outerproduct %pair, %row, %grid : vector<2xf32>, vector<4xf32>
        %6 = vector.outerproduct %row, %x, %row {{kind = #vector.kind<minimumf>}} : vector<4xf32>, f32
        %7 = vector.contract {{{MATVEC}, iterator_types = ["parallel", "reduction"], note}} %grid, %row, %pair
            {{kind = #vector.kind<mul>}} : vector<2x4xf32>, vector<4xf32>, vector<2xf32> into vector<2xf32>""",
    "memory": """
        %0 = vector.load %plane[%i, %i] {alignment = 16, nontemporal = true} : memref<8x4xf32>, vector<4xf32>
        %1 = vector.load %rows[%i] : memref<8xvector<4xf32>>, vector<4xf32>
        vector.store %one, %gaps[%i] : memref<8xf32, strided<[2]>>, vector<1xf32>
        %2 = vector.maskedload %line[%i], %m4, %row : memref<?xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
        vector.maskedstore %line[%i], %m4, %row : memref<?xf32>, vector<4xi1>, vector<4xf32>
        %3 = vector.type_cast %plane : memref<8x4xf32> to memref<vector<8x4xf32>>""",
    "transfers": f"""
        %0 = vector.transfer_read %plane[%i, %i], %x {{in_bounds = [false]}} : memref<8x4xf32>, vector<4xf32>
        %1 = vector.transfer_read %t[%i, %i], %x, %m42 {{{TRANSPOSED}}} : tensor<?x?xf32>, vector<2x4xf32>
        %2 = vector.transfer_read %cell[], %x {{permutation_map = affine_map<() -> (0)>}} : memref<f32>, vector<1xf32>
        %3 = vector.transfer_read %cell[], %x : memref<f32>, vector<f32>
        %4 = vector.transfer_read %rows[%i], %row : memref<8xvector<4xf32>>, vector<2x4xf32>
        %5 = vector.transfer_read %line[%i], %x, %m4 {{permutation_map = affine_map<(i) -> (0, i)>}} : memref<?xf32>, vector<2x4xf32>
        %6 = vector.transfer_write %grid, %t[%i, %i] {{in_bounds = [true, false]}} : vector<2x4xf32>, tensor<?x?xf32>
        vector.transfer_write %row, %line[%i], %m4 : vector<4xf32>, memref<?xf32>""",
    "masks": """
        %0 = vector.constant_mask [1, 4] : vector<2x4xi1>
        %1 = vector.create_mask %i : vector<i1>
        %2 = vector.mask %m4, %row { vector.transfer_read %line[%i], %x : memref<?xf32>, vector<4xf32> } {a} : vector<4xi1> -> vector<4xf32>
        vector.mask %m4 { vector.transfer_write %row, %line[%i] : vector<4xf32>, memref<?xf32> } : vector<4xi1>
        %3 = vector.mask %m24 { vector.outerproduct %pair, %row : vector<2xf32>, vector<4xf32> } : vector<2x4xi1> -> vector<2x4xf32>
        %4 = vector.mask %m4 { vector.yield %row : vector<4xf32> } : vector<4xi1> -> vector<4xf32>
        vector.mask %m4 {} : vector<4xi1>""",
    "output": r"""
        vector.print %grid : vector<2x4xf32>
        vector.print %i : index punctuation <comma>
        vector.print str "a \"line\"\n"
        vector.print punctuation <newline>""",
}

LOOPS = 'iterator_types = ["parallel", "reduction"]'
INVALID = [
    ("vector.step : vector<4xi32>", "whose element is index"),
    ("vector.from_elements %x : vector<2xf32>", "has 1 element"),
    ("vector.from_elements %n : vector<1xf32>", "to be f32, not i32"),
    ("vector.extract %row[4] : f32 from vector<4xf32>", "outside dimension 0"),
    ("vector.extract %row[0, 0] : f32 from vector<4xf32>", "has rank 1"),
    ("vector.extract %row[0] : vector<f32> from vector<4xf32>", "takes f32 out of"),
    ("vector.insert %x, %grid[0] : f32 into vector<2x4xf32>", "replaces vector<4xf32>"),
    ("vector.extract_strided_slice %row {offsets = [3], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>", "does not fit"),
    ("vector.extract_strided_slice %row {offsets = [0], sizes = [2], strides = [2]} : vector<4xf32> to vector<2xf32>", "stride to be 1"),
    ("vector.extract_strided_slice %row {offsets = [], sizes = [2], strides = [1]} : vector<4xf32> to vector<2xf32>", "equally many"),
    ("vector.extract_strided_slice %row {offsets = [0], sizes = [2], strides = [1]} : vector<4xf32> to vector<3xf32>", "to be vector<2xf32>"),
    ("vector.insert_strided_slice %pair, %grid {offsets = [2, 0], strides = [1]} : vector<2xf32> into vector<2x4xf32>", "does not fit"),
    ("vector.insert_strided_slice %pair, %grid {offsets = [0], strides = [1]} : vector<2xf32> into vector<2x4xf32>", "2 offsets"),
    ("vector.insert_strided_slice %grid, %row {offsets = [0], strides = [1, 1]} : vector<2x4xf32> into vector<4xf32>", "lower rank"),
    ("vector.shuffle %row, %pair [6] : vector<4xf32>, vector<2xf32>", "have 6 rows"),
    ("vector.shuffle %row, %pair [] : vector<4xf32>, vector<2xf32>", "at least one index"),
    ("vector.shuffle %row, %grid [0] : vector<4xf32>, vector<2x4xf32>", "leading size"),
    ("vector.broadcast %pair : vector<2xf32> to vector<2x4xf32>", "cannot stretch"),
    ("vector.broadcast %one : vector<1xf32> to vector<f32>", "lower rank"),
    ("vector.broadcast %n : i32 to vector<4xf32>", "same element type"),
    ("vector.shape_cast %grid : vector<2x4xf32> to vector<6xf32>", "the 8 elements"),
    ("vector.bitcast %grid : vector<2x4xf32> to vector<4x4xf16>", "only the innermost"),
    ("vector.bitcast %row : vector<4xf32> to vector<4xf16>", "keep the bits"),
    ("vector.transpose %grid, [0, 0] : vector<2x4xf32> to vector<2x2xf32>", "needs a permutation"),
    ("vector.fma %ints, %ints, %ints : vector<4xi32>", "a float"),
    ("vector.reduction <and>, %row : vector<4xf32> into f32", "with 'and'"),
    ("vector.reduction <add>, %grid : vector<2x4xf32> into f32", "rank 0 or 1"),
    ("vector.multi_reduction <add>, %grid, %row [1] : vector<2x4xf32> to vector<4xf32>", "to be vector<2xf32>"),
    ("vector.outerproduct %row, %pair, %grid : vector<4xf32>, vector<2xf32>", "to be vector<4x2xf32>"),
    ("vector.outerproduct %row, %n : vector<4xf32>, i32", "same element type"),
    (f"vector.contract {{{MATVEC}}} %grid, %row, %pair : vector<2x4xf32>, vector<4xf32> into vector<2xf32>", "'iterator_types'"),
    (f"vector.contract {{{MATVEC}, {LOOPS}}} %grid, %pair, %pair : vector<2x4xf32>, vector<2xf32> into vector<2xf32>", "d1 of size 4"),
    (f"vector.contract {{{MATVEC}, {LOOPS}}} %grid, %row, %x : vector<2x4xf32>, vector<4xf32> into f32", "picks 0 distinct"),
    (f'vector.contract {{{MATVEC}, iterator_types = ["parallel", "parallel"]}} %grid, %row, %pair : vector<2x4xf32>, vector<4xf32> into vector<2xf32>', "needs a reduction loop"),
    ("vector.load %gaps[%i] : memref<8xf32, strided<[2]>>, vector<2xf32>", "innermost stride"),
    ("vector.load %line[%i] : memref<?xf32>, vector<2x4xf32>", "lower rank"),
    ("vector.load %line[%i] {alignment = 3} : memref<?xf32>, vector<4xf32>", "power of two"),
    ("vector.store %ints, %line[%i] : memref<?xf32>, vector<4xi32>", "a memref of i32"),
    ("vector.store %row, %plane[%i] : memref<8x4xf32>, vector<4xf32>", "needs 2 subscripts"),
    ("vector.maskedstore %line[%i], %m4, %pair : memref<?xf32>, vector<4xi1>, vector<2xf32>", "to be vector<2xi1>"),
    ("vector.type_cast %plane : memref<8x4xf32> to memref<vector<4x8xf32>>", "same overall shape"),
    ("vector.type_cast %gaps : memref<8xf32, strided<[2]>> to memref<vector<8xf32>>", "identity layout"),
    ("vector.transfer_read %line[%i], %x : memref<?xf32>", "needs 2 types"),
    ("vector.transfer_read %line[%i], %x : memref<?xf32>, vector<2x4xf32>", "needs a 'permutation_map'"),
    ("vector.transfer_read %line[%i], %n : memref<?xf32>, vector<4xf32>", "'padding' to be f32"),
    ("vector.transfer_read %line[%i], %x : memref<?xf32>, vector<3xi8>", "whole multiple"),
    ("vector.transfer_read %line[%i], %x {in_bounds = []} : memref<?xf32>, vector<4xf32>", "of length 1"),
    ("vector.transfer_read %line[%i], %x {permutation_map = affine_map<(i) -> (i, i)>} : memref<?xf32>, vector<2x4xf32>", "distinct dimension"),
    (f"vector.transfer_read %t[%i, %i], %x, %m24 {{{TRANSPOSED}}} : tensor<?x?xf32>, vector<2x4xf32>", "mask of type vector<4x2xi1>"),
    ("vector.transfer_write %row, %line[%i] {permutation_map = affine_map<(i) -> (0)>} : vector<4xf32>, memref<?xf32>", "cannot broadcast"),
    ("vector.constant_mask [5] : vector<4xi1>", "do not fit"),
    ("vector.constant_mask [0, 1] : vector<2x4xi1>", "must all be 0"),
    ("vector.create_mask %i : vector<2x4xi1>", "needs 2 sizes"),
    ("vector.mask %m4 { arith.negf %row : vector<4xf32> } : vector<4xi1> -> vector<4xf32>", "cannot mask 'arith.negf'"),
    ("vector.mask %m24 { vector.reduction <add>, %row : vector<4xf32> into f32 } : vector<2x4xi1> -> f32", "mask of type vector<4xi1>"),
    ("vector.mask %m4, %x { vector.reduction <add>, %row : vector<4xf32> into f32 } : vector<4xi1> -> f32", "cannot have a passthru"),
    ("vector.mask %m4 { vector.reduction <add>, %row : vector<4xf32> into f32 } : vector<4xi1>", "yields (f32)"),
    ('vector.print %x : f32 str "text"', "prints a string"),
]  # fmt: skip


@pytest.mark.parametrize("group", VALID)
def test_prints_as_upstream(group):
    assert_prints_as_upstream(function(VALID[group]))


@pytest.mark.parametrize(("op", "words"), INVALID)
def test_rejects(op, words):
    assert_rejected(function(f"{op} // here"), words)


@pytest.mark.parametrize(
    ("op", "effects"),
    [
        ("vector.transfer_read %t[%i, %i], %x : tensor<?x?xf32>, vector<4xf32>", []),
        ("vector.transfer_write %row, %t[%i, %i] : vector<4xf32>, tensor<?x?xf32>", []),
        ("vector.transfer_read %line[%i], %x : memref<?xf32>, vector<4xf32>", ["READ"]),
        ("vector.mask %m4 { vector.transfer_write %row, %line[%i] : vector<4xf32>, memref<?xf32> } : vector<4xi1>", ["WRITE"]),
        ("vector.print %x : f32", ["UNKNOWN"]),
    ],
)  # fmt: skip
def test_effects(op, effects):
    assert [effect.name for effect, _ in ir.all_effects(first_op(op))] == effects


def test_constructors_supply_defaults_and_result_types():
    module = parse("func.func @f(%t: tensor<?x8x8xf32>, %i: index, %x: f32, %m: vector<2x4xi1>) { return }")
    block = module.contents.first.body.entry
    base, index, padding, mask = block.arguments
    read = vector.TransferRead(base, [index] * 3, padding, ir.VectorType((2, 4), ir.F32))
    masked = vector.Mask.around(read, mask)
    write = vector.TransferWrite(masked.outputs[0], base, [index] * 3, in_bounds=(True, False))
    row = vector.Extract(masked.outputs[0], [index])
    for op in (masked, write, row):
        block.insert(op, block.last)
    ir.verify(module)
    assert (read.permutation_map.positions, read.in_bounds) == ((1, 2), (False, False))
    assert (masked.masked_op, read.masking_op) == (read, masked)
    assert write.result.type is base.type
    assert [write.operands[i] for i in write.destination_indices] == [base]
    assert row.result.type is ir.VectorType((4,), ir.F32)
