import pytest

from pyopt import ir
from pyopt.dialects import scf
from tests.dialects.snippets import assert_body_rejected, empty_function, first_op, in_function
from tests.support import assert_prints_as_upstream, mlir_opt


def test_prints_as_upstream():
    body = """
        scf.for unsigned %j = %i to %i step %i : i32 {} {note}
        %0:2 = scf.for %j = %n to %n step %n iter_args(%y = %x, %u = %t) -> (f32, tensor<?xf32>) {
          scf.yield %y, %u : f32, tensor<?xf32>
        }
        scf.if %c {}
        scf.if %c {} else {} {note}
        %1 = scf.if %c -> f32 { scf.yield %x : f32 } else { scf.yield %x : f32 }
        scf.while : () -> () { scf.condition(%c) } do { scf.yield } attributes {note}
        %2 = scf.while (%y = %x) : (f32) -> i32 {
          scf.condition(%c) %i : i32
        } do {
        ^bb0(%j: i32):
          scf.yield %x : f32
        }
        scf.index_switch %n {note} case -1 { scf.yield } case 4 { scf.yield } default {}
        %3 = scf.index_switch %n -> f32 default { scf.yield %x : f32 }
        %4 = scf.execute_region -> f32 no_inline {
          cf.br ^next
        ^next:
          scf.yield %x : f32
        }
        scf.parallel (%j, %k) = (%n, %n) to (%n, %n) step (%n, %n) {}
        %5 = scf.parallel (%j) = (%n) to (%n) step (%n) init (%x) -> f32 {
          scf.reduce(%x : f32) {
          ^bb0(%a: f32, %b: f32):
            scf.reduce.return %a : f32
          }
        }
        scf.forall (%j, %k) in (%n, 4) {} {mapping = [#gpu.thread<x>, #gpu.thread<y>]}
        %6 = scf.forall (%j) = (1) to (%n) step (2) shared_outs(%out = %t) -> tensor<?xf32> {
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %t into %out[%j] [%n] [1] : tensor<?xf32> into tensor<?xf32>
          }
        }
    """
    assert_prints_as_upstream(in_function(body))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("scf.yield ^next:", "must be directly within"),
        ("scf.for %j = %x to %x step %x : f32 {}", "a signless integer or index"),
        ("scf.for %j = %n to %n step %n iter_args(%y = %x) -> (f32, f32) {}", "carries 1 value"),
        ("scf.for %j = %n to %n step %n iter_args(%y = %x) -> f32 {\nscf.yield %i : i32 }", "passes (i32)"),
        ('"scf.for"(%n, %n, %n) ({ scf.yield }) : (index, index, index) -> ()', "takes (index)"),
        ("scf.if %c -> f32 { scf.yield %x : f32 }", "needs an 'else'"),
        ("scf.if %c { ^bb0(%y: f32): scf.yield }", "(f32) is expected"),
        ("scf.if %c {\nfunc.return } // here", "directly within 'func.func'"),
        ("scf.while : () -> () {\nfunc.return } do { scf.yield }", "with 'scf.condition'"),
        ("scf.while : () -> () { scf.yield } do { scf.yield }", "with 'scf.condition'"),
        ("scf.while : () -> f32 { scf.condition(%c) %x : f32 } do { scf.yield }", "passes (f32) to a region"),
        ("scf.index_switch %n case 2 { scf.yield } case 2 { scf.yield } default {}", "case 2 more than once"),
        ("scf.execute_region -> f32 { scf.yield }", "to its results"),
        ("scf.parallel () = () to () step () {}", "at least one loop"),
        ("scf.parallel (%j) = (%n) to (%n, %n) step (%n) {}", "not 1, 2 and 1"),
        ("%z = arith.constant 0 : index scf.parallel (%j) = (%n) to (%n) step (%z) {}", "positive steps"),
        ("scf.parallel (%j) = (%n) to (%n) step (%n) init (%x) -> f32 {}", "but 0 reductions"),
        ("scf.forall (%j, %k) in (4) {}", "takes (index), not (index, index)"),
        ("scf.forall (%j, %k) in (4, 4) {} {mapping = [#gpu.thread<x>]}", "a mapping for 1"),
        ("scf.forall (%j) in (4) { scf.forall.in_parallel { ub.poison : i1 } }", "may hold only"),
    ],
)
def test_rejects(text, words):
    assert_body_rejected(text, words)


def test_forall_inserts_only_into_its_shared_outs():
    body = """
        scf.forall (%j) in (4) shared_outs(%out = %t) -> tensor<?xf32> {
          scf.forall.in_parallel {
            tensor.parallel_insert_slice %t into %t[0] [%n] [1] : tensor<?xf32> into tensor<?xf32> // here
          }
        }
    """
    assert_body_rejected(body, "shared_outs")


def test_effects_are_those_of_the_body():
    assert ir.is_removable(first_op("scf.forall (%j) in (4) { scf.if %c {} }", scf.Forall))
    assert not ir.is_removable(first_op('scf.forall (%j) in (4) { scf.if %c { cf.assert %c, "" } }', scf.Forall))


def test_carried_values_flow_to_the_body_and_the_results():
    body = "scf.for %j = %n to %n step %n iter_args(%y = %x) -> f32 { scf.yield %y : f32 }"
    loop = first_op(body, scf.For)
    flows = {(edge.values, tuple(edge.targets)) for edge in loop.edges()}
    assert flows == {(a, b) for a in (loop.inits, loop.yielded) for b in (loop.iter_args, loop.results)}


def test_built_ops_are_valid_upstream():
    module, builder, arguments = empty_function()
    n, c, x, t = (arguments[name] for name in ("%n", "%c", "%x", "%t"))
    counted = builder.insert(scf.For.build(n, n, n, [x]))
    counted.body_block.insert(scf.Yield(counted.iter_args))
    loop = builder.insert(scf.While.build([x], [ir.INDEX]))
    loop.before_block.insert(scf.Condition(c, [n]))
    loop.after_block.insert(scf.Yield([x]))
    for choice in scf.If.build(c, [ir.F32]), scf.IndexSwitch.build(n, [1, 2], [ir.F32]):
        for region in builder.insert(choice).regions:
            region.entry.insert(scf.Yield([x]))
    parallel = builder.insert(scf.Parallel.build([n], [n], [n], [x]))
    parallel.body_block.insert(scf.Reduce.build([x]))
    parallel.reduce_op.reductions[0].entry.insert(scf.ReduceReturn(x))
    forall = builder.insert(scf.Forall.build([0], [n], [1], [t]))
    forall.body_block.insert(scf.InParallel())
    ir.verify(module)
    assert str(module).strip() == mlir_opt(str(module))
