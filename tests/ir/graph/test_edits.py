"""Edits are recorded, so `verify_changes` finds what `verify` does, and cached analyses are never stale."""

import random

import pytest

import pyopt
from pyopt import ir
from pyopt.analysis import CallGraph, get_analysis, preserve_analysis
from pyopt.checking import random_program
from pyopt.dialects import arith, func
from pyopt.manager import Instrumentation, InvalidOutputError, Pass
from pyopt.rewrite import Patterns, apply_greedily
from tests.support import EXAMPLES, parse, transformed

TWO_FUNCTIONS = """
func.func @f(%x: i32, %c: i1) -> i32 {
  %one = arith.constant 1 : i32
  %y = scf.if %c -> i32 {
    %sum = arith.addi %x, %one : i32
    scf.yield %sum : i32
  } else {
    scf.yield %x : i32
  }
  return %y : i32
}
func.func @g(%x: i32) -> i32 {
  %square = arith.muli %x, %x : i32
  return %square : i32
}"""

LEVELS = [
    "cse",
    "bufferize-pipeline",
    "bufferize-pipeline,convert-linalg-to-affine-loops",
    "bufferize-pipeline,convert-linalg-to-parallel-loops",
    "bufferize-pipeline,convert-linalg-to-loops,lower-affine,convert-scf-to-cf",
]


def fault(verify, module):
    try:
        verify(module)
    except ir.Error as error:
        return error.message, error.location
    return None


def edit_at_random(module, rng):
    """Make one edit of any kind that the API offers, with no regard for validity."""
    ops = list(module.walk())[1:]
    blocks = [block for op in ops for region in op.regions for block in region]
    values = [value for op in ops for value in op.results] + [value for block in blocks for value in block.arguments]
    op, other, block, value = rng.choice(ops), rng.choice(ops), rng.choice(blocks), rng.choice(values)
    alike = rng.choice([each for each in values if each.type is value.type])
    twin = rng.choice([each for each in ops if type(each) is type(op)])
    branch = rng.choice([each for each in ops if each.successors] or [None])
    edits = [
        lambda: value.replace_uses(alike),
        lambda: value.uses and (use := rng.choice(list(value.uses)))[0].set_operand(use[1], alike),
        lambda: op.operands and op.set_operand(0, value),
        lambda: op.set_operands(op.operands[::-1]),
        lambda: op.contains(other) or op.move_before(other),
        lambda: op.next and op.move_after(op.next),
        lambda: op.move_after(rng.choice(list(op.block))),
        lambda: op.block.insert(arith.Constant.of(1)),
        lambda: op.block.insert(op.clone(), op),
        lambda: op.parent_op is module or op.detach(),
        lambda: op.parent_op is module or op.erase(),
        lambda: op.add_result(ir.I1),
        lambda: op.set_regions(op.regions[::-1]),
        lambda: op.properties.update(twin.properties),
        lambda: op.properties and op.properties.popitem(),
        lambda: setattr(op, "properties", twin.properties),
        lambda: op.attributes.setdefault(rng.choice(["harmless", "linalg.unknown"]), ir.UNIT),
        lambda: setattr(value, "type", rng.choice(values).type),
        lambda: block.add_argument(ir.INDEX),
        lambda: block.replace_arguments(block.argument_types),
        lambda: block.split_before(block.last),
        lambda: branch and branch.set_successor(0, rng.choice(list(branch.block.region))),
    ]
    try:
        rng.choice(edits)()
    except ir.MisuseError:
        edit_at_random(module, rng)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("seed", range(3))
def test_verifying_the_changes_finds_what_verifying_everything_does(level, seed):
    rng, original, faults = (
        random.Random(seed),
        transformed(random_program(random.Random(seed).randrange), level),
        set(),
    )
    for _ in range(20):
        module = original.clone()
        found = fault(ir.verify, module)
        while found is None:
            edit_at_random(module, rng)
            found = fault(ir.verify_changes, module)
            assert found == fault(ir.verify, module)
        faults.add(found[0])
    assert len(faults) > 5


def test_ops_that_were_not_edited_are_not_verified_again(monkeypatch):
    module, seen = parse(TWO_FUNCTIONS), []
    monkeypatch.setattr(func.Func, "verify_regions", lambda op: seen.append(op.sym_name))
    ir.verify_changes(module)
    square = next(module.walk(arith.MulI))
    square.set_operands(square.operands)
    ir.verify_changes(module)
    ir.verify_changes(module)
    assert seen == ["g"]


def test_a_value_from_outside_a_nested_root_is_checked_later():
    module = parse(TWO_FUNCTIONS)
    f, g = module.contents
    next(g.walk(arith.MulI)).set_operand(0, f.body.entry.first.result)
    ir.verify_changes(g)
    assert fault(ir.verify_changes, module) == fault(ir.verify, module) is not None


def describe(op):
    blocks = [(block.arguments, block.argument_types, list(block)) for region in op.regions for block in region]
    fields = op.operands, op.operand_types, op.result_types, op.successors, dict(op.properties), dict(op.attributes)
    return fields, blocks


class EditsAreRecorded(Instrumentation):
    def before_pass(self, step, op):
        self.before = [(each, ir.revision(each), describe(each)) for each in op.walk()]

    def after_pass(self, step, op):
        for each, revision, description in self.before:
            assert ir.revision(each) > revision or describe(each) == description, f"{step} edits {each!r} unseen"
        ir.verify(op)


@pytest.mark.parametrize("pipeline", ["cpu-pipeline", "gpu-pipeline", "lower-to-llvm-pipeline"])
def test_the_pipelines_make_no_edit_that_is_not_recorded(pipeline):
    for text in [
        (EXAMPLES / "mlp.mlir").read_text(),
        *(random_program(random.Random(seed).randrange) for seed in range(3)),
    ]:
        manager = pyopt.PassManager.parse(pipeline)
        manager.instrumentation = [EditsAreRecorded()]
        manager.run(parse(text))


def addition(module):
    return next(module.walk(arith.AddI))


def constant(module):
    return next(module.walk(arith.Constant))


BREAKS = {
    "type": lambda module: setattr(constant(module).result, "type", ir.I64),
    "property": lambda module: constant(module).properties.pop("value"),
    "dictionary": lambda module: setattr(constant(module), "properties", {}),
    "signature": lambda module: setattr(module.contents.last, "function_type", ir.FunctionType((ir.I32,), (ir.I1,))),
    "operands": lambda module: setattr(addition(module), "operands", ()),
    "results": lambda module: setattr(constant(module), "results", ()),
    "regions": lambda module: setattr(addition(module).parent_op, "regions", ()),
    "arguments": lambda module: setattr(module.contents.last.body.entry, "arguments", ()),
    "order": lambda module: constant(module).move_after(constant(module).next),
    "symbol": lambda module: setattr(module.contents.last, "sym_name", "f"),
}


@pytest.mark.parametrize("how", BREAKS)
def test_a_pass_that_breaks_the_ir_is_caught(how):
    class Break(Pass):
        def run(self, op):
            BREAKS[how](op)

    module = parse(TWO_FUNCTIONS)
    with pytest.raises(InvalidOutputError) as caught:
        pyopt.PassManager([Break()]).run(module)
    assert caught.value.message.endswith(fault(ir.verify, module)[0])


def test_the_verifier_of_a_plugins_op_may_read_anything():
    class Unique(ir.Op, name="edits.unique"):
        value = ir.Operand()

        def verify(self):
            if len(self.value.uses) > 1:
                raise self.error("must be the only user")

    module = parse("func.func @f(%x: i32, %y: i32) { %z = arith.addi %y, %y : i32  return }")
    entry = module.contents.first.body.entry
    ir.Builder.before(entry.terminator).insert(Unique(entry.arguments[0]))
    ir.verify(module)
    addition(module).set_operand(0, entry.arguments[0])
    assert "only user" in fault(ir.verify_changes, module)[0]


def test_an_analysis_is_kept_until_its_op_is_edited():
    computed = []

    class Size:
        def __init__(self, function):
            computed.append(function.sym_name)
            self.ops = len(list(function.walk()))

    class Measure(Pass):
        def run(self, op):
            for function in op.contents:
                assert get_analysis(Size, function).ops == len(list(function.walk()))

    class Grow(Pass):
        def run(self, op):
            ir.Builder.before(addition(op)).insert(arith.Constant.of(2))

    class GrowAndCount(Pass):
        def run(self, op):
            size = get_analysis(Size, op.contents.first)
            Grow().run(op)
            size.ops += 1
            preserve_analysis(size, op.contents.first)

    pyopt.PassManager([Measure(), Measure(), Grow(), Measure(), GrowAndCount(), Measure()]).run(parse(TWO_FUNCTIONS))
    assert computed == ["f", "g", "f"]


def test_the_call_graph_of_a_function_sees_a_callee_that_was_replaced():
    class FindCallee(Pass):
        def run(self, op):
            assert not any(callee.erased for callee in get_analysis(CallGraph, op).callees(op))

    class ReplaceCallee(Pass):
        def run(self, op):
            op.contents.insert(op.contents.first.clone())
            op.contents.first.erase()

    nested = pyopt.PassManager([FindCallee()], on="func.func")
    module = parse("func.func private @g()  func.func @f() { call @g() : () -> ()  return }")
    pyopt.PassManager([nested, ReplaceCallee(), nested]).run(module)


def test_a_handle_follows_an_op_through_its_replacements():
    module = parse(TWO_FUNCTIONS)
    handle, patterns = addition(module), Patterns()
    assert ir.follow(handle) is handle

    difference = ir.Builder.before(handle).insert(arith.SubI(*handle.operands))
    handle.replace_with(difference.results)

    @patterns.on(arith.SubI)
    def to_xor(op, rewriter):
        return rewriter.replace(op, arith.XOrI(*op.operands))

    apply_greedily(module, patterns)
    assert ir.follow(handle) is next(module.walk(arith.XOrI))
    module.contents.first.erase()
    assert ir.follow(handle) is None
