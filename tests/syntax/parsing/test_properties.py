"""Printing then parsing is the identity, and no text raises anything but an `Error`."""

import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st

import pyopt
from pyopt import ir
from pyopt.ir.builtin.floats import FLOAT_FORMATS
from pyopt.syntax import PrintOptions, parse_attribute, print_op
from tests.support import parse

PROGRAM = """
#map = affine_map<(i)[s] -> (i floordiv 2 + s)>
memref.global "private" constant @table : memref<2xi8> = dense<[1, -2]> {alignment = 8 : i64}
func.func @f(%t: tensor<4x?xf32> {a.b = "c"}, %m: memref<8xf32, strided<[1], offset: ?>>, %n: index) -> tensor<4x?xf32> {
  %zero = arith.constant 0.0 : f32 loc("file":1:2)
  %w = arith.constant dense_resource<w> : tensor<1xf32>
  %i = affine.apply #map(%n)[%n]
  affine.for %k = 0 to 8 step 2 { affine.store %zero, %m[%k + symbol(%n)] : memref<8xf32, strided<[1], offset: ?>> }
  %v = vector.transfer_read %m[%i], %zero {in_bounds = [true]} : memref<8xf32, strided<[1], offset: ?>>, vector<4xf32>
  %r = scf.for %j = %i to %n step %n iter_args(%a = %t) -> (tensor<4x?xf32>) {
    %s = tensor.extract_slice %a[0, %j] [4, 1] [1, 1] : tensor<4x?xf32> to tensor<4xf32>
    %g = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%s : tensor<4xf32>) {
    ^bb0(%x: f32):
      %e = math.exp %x fastmath<nnan> : f32
      linalg.yield %e : f32
    } -> tensor<4xf32>
    %b = tensor.insert_slice %g into %a[0, %j] [4, 1] [1, 1] : tensor<4xf32> into tensor<4x?xf32>
    scf.yield %b : tensor<4x?xf32>
  }
  %p:2 = "other.op"(%v) <{p = #other.a<1>}> : (vector<4xf32>) -> (i1, !llvm.struct<(ptr, i64)>)
  %q = llvm.extractvalue %p#1[1] : !llvm.struct<(ptr, i64)>
  cf.cond_br %p#0, ^exit(%r : tensor<4x?xf32>), ^exit(%t : tensor<4x?xf32>)
^exit(%u: tensor<4x?xf32>):
  return %u : tensor<4x?xf32>
}
{-# dialect_resources: {builtin: {w: "0x040000000000803F"}} #-}
"""

integer_types = st.builds(ir.IntegerType, st.integers(1, 130), st.sampled_from(["", "s", "u"])) | st.just(ir.INDEX)
float_types = st.sampled_from(
    [ir.FloatType(name) for name in FLOAT_FORMATS if name not in ("f80", "f128")]
)  # read as f64
scalar_types = integer_types | float_types
sizes = st.lists(st.integers(1, 5), max_size=3).map(tuple)
shapes = st.lists(st.none() | st.integers(0, 1 << 40), max_size=3).map(tuple)
names = st.text(min_size=1, max_size=5)


def scalars(type):
    bits = st.integers(0, (1 << type.width) - 1)
    return st.builds(ir.FloatAttr if isinstance(type, ir.FloatType) else ir.IntegerAttr, bits, st.just(type))


@st.composite
def constants(draw):
    type = ir.TensorType(draw(sizes), draw(scalar_types))
    values = draw(st.lists(scalars(type.element), min_size=1, max_size=4))
    return ir.DenseElementsAttr.of(type, (values * type.size)[: type.size])


types = st.recursive(
    scalar_types
    | st.builds(ir.VectorType, sizes, scalar_types)
    | st.builds(ir.TensorType, shapes, scalar_types | st.builds(ir.ComplexType, float_types))
    | st.builds(ir.MemRefType, shapes, scalar_types, st.none(), st.none() | scalars(ir.I64)),
    lambda inner: (
        st.builds(ir.TupleType, st.lists(inner)) | st.builds(ir.FunctionType, st.lists(inner), st.lists(inner))
    ),
    max_leaves=4,
)
attributes = st.recursive(
    types
    | scalar_types.flatmap(scalars)
    | constants()
    | st.binary(max_size=6).map(lambda raw: ir.StringAttr(raw.decode(errors="surrogateescape")))
    | st.builds(ir.SymbolRefAttr, names, st.lists(names, max_size=2))
    | st.builds(ir.StridedLayout, shapes, st.none() | st.integers(-9, 9)),
    lambda inner: st.builds(ir.ArrayAttr, st.lists(inner)) | st.dictionaries(names, inner).map(ir.DictionaryAttr.of),
    max_leaves=5,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(attributes)
def test_an_attribute_reads_back_as_itself(attribute):
    assert parse_attribute(str(attribute)) is attribute


def test_mutated_text_gives_a_located_error_or_ir_that_reads_back():
    chance = random.Random(0)
    outcomes = {"valid": 0, "refused": 0}
    for original in (PROGRAM, print_op(parse(PROGRAM), PrintOptions(generic=True))):
        tokens = re.findall(r"\s+|\d+|%?[\w.]+|.", original)
        for _ in range(200):
            mutant, at = list(tokens), chance.randrange(len(tokens))
            alike = [token for token in tokens if token[0] == tokens[at][0] or token.isdigit() & tokens[at].isdigit()]
            mutant[at : at + chance.choice([1, 1, 1, 3])] = chance.choice(
                [[], [chance.choice(tokens)], [chance.choice(alike)]]
            )
            try:
                module = parse("".join(mutant))
            except pyopt.Error as error:
                assert type(error) is pyopt.Error
                assert error.location.line >= 1
                outcomes["refused"] += 1
            else:
                assert (
                    str(parse(print_op(module, PrintOptions(generic=True)))) == str(parse(str(module))) == str(module)
                )
                outcomes["valid"] += 1
    assert min(outcomes.values()) > 30
