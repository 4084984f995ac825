import pytest

from pyopt import ir
from pyopt.dialects import affine, arith
from tests.dialects.snippets import assert_body_rejected, empty_function, first_op, in_function
from tests.support import assert_prints_as_upstream, mlir_opt


def test_prints_as_upstream():
    body = """
        affine.for %j = -2 to %n step 2 {
          %0 = affine.apply affine_map<(d0)[s0] -> (d0 * 2 + s0)>(%j)[%n]
          %1 = affine.load %m[%0 floordiv 3, symbol(%n) - 1] {note} : memref<?x?xf32>
          affine.store %1, %m[%j, %j] : memref<?x?xf32>
          %2 = affine.vector_load %m[0, %j] : memref<?x?xf32>, vector<4xf32>
          affine.vector_store %2, %m[1, %j] : memref<?x?xf32>, vector<4xf32>
          affine.prefetch %m[%j, 1], write, locality<3>, instr : memref<?x?xf32>
          affine.dma_start %m[%j, 0], %m[0, %j + 1], %tag[0], %n, %n, %j : memref<?x?xf32>, memref<?x?xf32>, memref<1xi32>
          affine.dma_wait %tag[0], %n : memref<1xi32>
          affine.if affine_set<(d0)[s0] : (d0 - s0 >= 0)>(%j)[%n] {} else {} {note}
        } {note}
        %0 = affine.for %j = max affine_map<()[s0] -> (s0, 1)>()[%n] to affine_map<(d0) -> (d0)>(%n)
            iter_args(%y = %x) -> f32 {
          affine.yield %y : f32
        }
        %1 = affine.if affine_set<() : (1 >= 0)>() -> f32 { affine.yield %x : f32 } else { affine.yield %x : f32 }
        %2 = affine.min affine_map<(d0)[s0] -> (d0, s0, 4)>(%n)[%n] {note}
        %3 = affine.max affine_map<() -> (1, 2)>()
        %4 = affine.parallel (%j, %k) = (max(%n, 1), symbol(%n)) to (min(%3, %2 + %n), %2) step (1, 2 * 2)
            reduce ("addf") -> f32 {
          affine.yield %x : f32
        }
        affine.parallel () = () to () {}
        %5:3 = affine.delinearize_index %n into (%n, 3) : index, index, index
        %6 = affine.linearize_index disjoint [%n, %n] by (3) : index
        %7 = affine.linearize_index [%n, %n] by (%n, 3) : index
    """
    assert_prints_as_upstream(in_function(body))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("affine.apply affine_map<()[s0] -> (s0)>(%n)", "gives 1 dimension"),
        ("affine.apply affine_map<() -> (1, 2)>()", "one result"),
        ("affine.min affine_map<(d0) -> (d0)>()", "gives 0 operands"),
        ("affine.max affine_map<() -> ()>()", "at least one result"),
        ("affine.load %m[0] : memref<?x?xf32>", "needs 2 subscripts"),
        ("affine.store %i, %m[0, 0] : memref<?x?xf32>", "f32"),
        ("affine.vector_load %m[0, 0] : memref<?x?xf32>, vector<4xi8>", "same element type"),
        ("affine.prefetch %m[0, 0], read, locality<4>, data : memref<?x?xf32>", "from 0 to 3"),
        ("affine.dma_wait %tag[0], %n, %n : memref<1xi32>", "follow the tag"),
        ("affine.dma_wait %tag, %n : memref<1xi32>", "with subscripts"),
        ("affine.for %j = 0 to affine_map<() -> (1, 2)>() {}", "needs 'min'"),
        ("affine.for %j = 0 to 4 step -1 {}", "not negative"),
        ("affine.for %j = 0 to 9223372036854775808 {}", "does not fit"),
        ("affine.for %j = 0 to 4 {\naffine.yield %x : f32 } // here", "gives (f32)"),
        ("affine.if affine_set<()[s0] : (s0 >= 0)>() {}", "gives 0 symbols"),
        ("affine.parallel (%j) = (0, 0) to (4) {}", "but 2 lower bounds"),
        ("affine.parallel (%j) = (0) to (4) step (%n) {}", "constants"),
        ('affine.parallel () = () to () reduce ("addi") -> f32 {}', "cannot reduce f32"),
        ('affine.parallel () = () to () reduce ("sum") -> f32 {}', "'sum' is not one of"),
        ("affine.delinearize_index %n into (2, 3) : index", "2 or 3 indices"),
        ("affine.delinearize_index %n into (0) : index", "positive sizes"),
        ("affine.linearize_index [%n, %n, %n] by (2) : index", "1 or 2 indices"),
        ("affine.for %j = 0 to 4 { affine.for %k = 0 to %j {} }", "%j as a symbol"),
        ("affine.for %j = 0 to 4 { affine.apply affine_map<()[s0] -> (s0)>()[%j] }", "varies"),
        ("scf.for %j = %n to %n step %n { affine.load %m[%j, 0] : memref<?x?xf32> }", "%j as a dimension"),
    ],
)
def test_rejects(text, words):
    assert_body_rejected(text, words)


@pytest.mark.parametrize(
    ("definition", "is_dim", "is_symbol"),
    [
        ("%k = arith.addi %n, %n : index", True, True),
        ("%k = arith.addi %n, %j : index", False, False),
        ("%k = arith.index_cast %i : i32 to index", False, False),
        ("%k = affine.apply affine_map<(d0) -> (d0 + 1)>(%j)", True, False),
        ("%k = affine.linearize_index [%j, %j] by (4) : index", True, False),
        ("%k = memref.dim %m, %j : memref<?x?xf32>", True, True),
        ("%b = memref.alloc(%n) : memref<?xf32> %k = memref.dim %b, %zero : memref<?xf32>", True, True),
        ("%b = memref.alloc(%j) : memref<?xf32> %k = memref.dim %b, %zero : memref<?xf32>", False, False),
    ],
)
def test_dimensions_and_symbols(definition, is_dim, is_symbol):
    loop = first_op(f"%zero = arith.constant 0 : index affine.for %j = 0 to 4 {{ {definition} }}", affine.For)
    user = loop.body_block.terminator
    value = user.previous.results[0]
    assert (affine.is_valid_dim(value, user), affine.is_valid_symbol(value, user)) == (is_dim, is_symbol)


def test_a_long_chain_of_shared_values_is_a_symbol():
    loop = first_op("affine.for %j = 0 to %n {}", affine.For)
    user, value = loop.body_block.terminator, loop.upper_operands[0]
    for _ in range(3000):
        value = ir.Builder.before(user).emit(arith.AddI(value, value))
    assert affine.is_valid_symbol(value, user)


def test_waiting_for_a_transfer_is_not_removable():
    assert not ir.is_removable(first_op("affine.dma_wait %tag[0], %n : memref<1xi32>", affine.DmaWait))


def test_built_ops_are_valid_upstream():
    module, builder, arguments = empty_function()
    n, x, m = (arguments[name] for name in ("%n", "%x", "%m"))
    loop = builder.insert(affine.For.build(1, n, 2, [x]))
    zero, size = affine.AppliedMap.of(0), affine.AppliedMap.of(n)
    nest = builder.insert(affine.Parallel.build([zero, zero], [size, size], [1, 1]))
    choice = builder.insert(affine.If.build(ir.AffineSet(1, 0, (ir.AffineDim(0),), (True,)), [n]))
    inside = builder.at(nest.body_block)
    place = ir.AffineMap.identity(2), nest.induction_variables
    inside.insert(affine.Store(inside.emit(affine.Load(m, *place)), m, *place))
    inside.insert(affine.Yield())
    loop.body_block.insert(affine.Yield(loop.iter_args))
    choice.then_block.insert(affine.Yield())
    ir.verify(module)
    assert (loop.lower.constant, loop.upper.constant, nest.upper) == (1, None, [size, size])
    assert str(module).strip() == mlir_opt(str(module))
