"""Editing ops, blocks and use lists."""

import random

import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import arith, func, tensor
from tests.support import parse

CHAIN = """
func.func @f(%x: i32) -> i32 {
  %a = arith.addi %x, %x : i32
  %b = arith.muli %a, %a : i32
  return %b : i32
}
"""


@pytest.fixture
def body():
    return parse(CHAIN).contents.first.body.entry


def test_use_lists_follow_edits(body):
    add, multiply, _ = body
    (x,) = body.arguments
    multiply.rhs = x
    assert list(x.uses) == [(add, 0), (add, 1), (multiply, 1)]
    assert list(add.result.uses) == [(multiply, 0)]
    x.replace_uses(add.result, where=lambda op: op is multiply)
    assert x.users == [add]
    add.replace_with([x])
    assert multiply.operands == (x, x)
    assert [op.name for op in body] == ["arith.muli", "func.return"]


def test_misuse_is_caught_where_it_happens(body):
    add, multiply, done = body
    with pytest.raises(ir.MisuseError, match="uses its result"):
        add.erase()
    with pytest.raises(ir.MisuseError, match="detached"):
        body.insert(add)
    with pytest.raises(ir.MisuseError, match="still used"):
        body.erase_argument(0)
    result = multiply.result
    multiply.replace_with([add.result])
    with pytest.raises(ir.MisuseError, match="after it was erased"):
        _ = multiply.operands
    with pytest.raises(ir.MisuseError, match="erased op"):
        done.set_operand(0, result)
    assert done.operands == (add.result,)


def test_a_walk_skips_what_is_erased_meanwhile(body):
    add, multiply, _ = body
    seen = []
    for op in body.parent_op.walk():
        seen.append(op.name)
        if op is add:
            multiply.replace_with([add.result])
    assert seen == ["func.func", "arith.addi", "func.return"]
    assert [op.name for op in body.parent_op.walk(post_order=True)] == ["arith.addi", "func.return", "func.func"]


def test_order_survives_random_edits():
    chance, block, model = random.Random(0), ir.Block(), []
    for _ in range(1500):
        op = model.pop(chance.randrange(len(model))) if model and chance.random() < 0.2 else arith.Constant.of(0)
        at = chance.choice([0, min(len(model), 3), min(len(model), 3), chance.randint(0, len(model))])
        op.move_to(block, model[at] if at < len(model) else None)
        model.insert(at, op)
        other = chance.randrange(len(model))
        assert op.is_before(model[other]) == (at < other)
    assert list(block) == model == list(reversed(block))[::-1]


def test_a_clone_shares_nothing():
    module = parse(
        "func.func @f(%c: i1) { cf.br ^b  ^a: cf.cond_br %d, ^a, ^b  ^b: %d = arith.xori %c, %c : i1  cf.br ^a }"
    )
    twin = module.clone()
    pyopt.verify(twin)
    assert str(twin) == str(module)
    for old, new in zip(module.walk(), twin.walk(), strict=True):
        assert not {*old.operands, *old.successors} & {*new.operands, *new.successors}


def test_a_builder_gives_its_location_and_infers_types(body):
    done = body.terminator
    made = ir.Builder.before(done).emit(arith.SubI(*done.operands * 2))
    assert (made.type, made.location, made.op.next) == (ir.I32, done.location, done)


def test_fields_keep_their_segments():
    block = ir.Block([ir.TensorType((8, 8), ir.F32), ir.INDEX])
    source, index = block.arguments
    slice = tensor.ExtractSlice(source, [0, index], [2, 2], [1, 1], ir.TensorType((2, 2), ir.F32))
    slice.strides = [index, 1]
    slice.offsets = [3, 4]
    assert (slice.offsets, slice.sizes, slice.strides) == ((3, 4), (2, 2), (index, 1))
    assert list(index.uses) == [(slice, 1)]


def test_one_value_may_replace_an_op(body):
    add, multiply, _ = body
    add.replace_with(body.arguments[0])
    assert add.erased and multiply.lhs is body.arguments[0]


@pytest.mark.parametrize("kind", ["arith.addi", print])
def test_a_walk_takes_no_name_and_no_callback(body, kind):
    with pytest.raises(TypeError, match="walk takes the class of an op"):
        body.first.walk(kind)


def test_wrong_arguments_to_a_constructor(body):
    with pytest.raises(TypeError, match=r"not the op 'arith\.addi'; give its result"):
        arith.AddI(body.first, body.first)
    with pytest.raises(TypeError, match="must be a Value"):
        arith.AddI(1, 2)
    with pytest.raises(TypeError, match="takes"):
        arith.AddI(*body.arguments, right=body.arguments[0])


def test_a_symbol_table_renames_on_a_clash():
    module = parse("func.func private @f()  module @m { func.func private @g() }")
    symbols = ir.SymbolTables()
    first, inner = module.contents
    assert symbols.nearest(module).insert(func.Func("f", ir.FunctionType((), ()), sym_visibility="private")) == "f_0"
    assert symbols.lookup(first, ir.SymbolRefAttr("m", ("g",))) is inner.contents.first
    assert symbols.lookup(inner.contents.first, "f") is None
    pyopt.verify(module)
