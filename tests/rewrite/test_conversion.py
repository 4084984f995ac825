"""The conversion driver, on a conversion that widens f16 to f32."""

import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import arith, cf
from pyopt.rewrite import ConversionTarget, Patterns, TypeConverter, convert, reconcile_casts
from tests.support import count, parse

CAST = "builtin.unrealized_conversion_cast"
CHAIN = """func.func @f(%x: f16) -> f16 {
  %a = arith.addf %x, %x : f16
  %b = arith.mulf %a, %x : f16
  return %b : f16
}"""


class Widening(TypeConverter):
    def convert_type(self, type):
        return {ir.F16: ir.F32, ir.BF16: None}.get(type, type)


class Resizing(Widening):
    def materialize(self, builder, value, type):
        return builder.emit((arith.ExtF if type is ir.F32 else arith.TruncF)(value, type))


WIDEN = Patterns()
TARGET = ConversionTarget(legal=["func"], legal_if={arith.FloatBinary: lambda op: op.result.type is ir.F32})


@WIDEN.on(arith.FloatBinary)
def widen(op, rewriter):
    adaptor = rewriter.adapt(op)
    return rewriter.replace(op, type(op)(adaptor.lhs, adaptor.rhs))


def converted(text, target=TARGET, patterns=WIDEN, types=Widening, **options):
    module = parse(text)
    convert(module, target, patterns, types(), **options)
    pyopt.verify(module)
    return module


def test_casts_stand_only_where_converted_and_unconverted_code_meet():
    assert count(converted(CHAIN), CAST) == 2


def test_a_type_converter_may_materialize_with_real_ops():
    module = converted(CHAIN, types=Resizing)
    assert [op.name for op in module.walk()][2:-1] == ["arith.extf", "arith.addf", "arith.mulf", "arith.truncf"]
    assert pyopt.run(module, 3) == 18


def test_a_use_that_is_met_before_its_definition_needs_no_cast():
    text = """func.func @f(%x: f16) -> f16 {
      cf.br ^define
    ^use:
      %b = arith.mulf %a, %x : f16
      return %b : f16
    ^define:
      %a = arith.addf %x, %x : f16
      cf.br ^use
    }"""
    assert count(converted(text), CAST) == 2


def test_block_arguments():
    patterns = Patterns()

    @patterns.on(cf.Br)
    def branch(op, rewriter):
        rewriter.convert_block(op.dest)
        return rewriter.replace(op, cf.Br(op.dest, rewriter.adapt(op).dest_operands))

    target = ConversionTarget(legal_if={"cf": lambda op: ir.F16 not in op.operand_types})
    text = "func.func @f(%x: f16) -> f16 { cf.br ^next(%x : f16) ^next(%y: f16): return %y : f16 }"
    module = converted(text, target, patterns, Resizing)
    assert "^bb1(%1: f32)" in str(module)
    assert pyopt.run(module, 3) == 3


def test_conversions_one_after_the_other_look_through_casts():
    module = parse(CHAIN)
    for name in ("arith.mulf", "arith.addf"):
        target = ConversionTarget(legal=["arith"], legal_if={name: lambda op: op.result.type is ir.F32})
        convert(module, target, WIDEN, Widening())
    reconcile_casts(module)
    assert not any(
        cast.operands[0].op.name == CAST for cast in module.walk() if cast.name == CAST and cast.operands[0].op
    )
    pyopt.verify(module)


def test_a_higher_benefit_overrides_and_a_failure_falls_back():
    own = Patterns()

    @own.on(arith.AddF, arith.MulF, benefit=2)
    def subtract(op, rewriter):
        return isinstance(op, arith.AddF) and rewriter.replace(op, arith.SubF(*op.operands))  # illegal, so widened next

    module = converted(CHAIN, patterns=WIDEN + own, types=Resizing)
    assert (count(module, "arith.subf"), count(module, "arith.mulf"), count(module, "arith.extf")) == (1, 1, 1)
    assert pyopt.run(module, 3) == 0


def test_only_a_full_conversion_refuses_ops_that_the_target_does_not_know():
    text = 'func.func @f() {\n"chip.op"() : () -> ()\nreturn }'
    assert count(converted(text), "chip.op") == 1
    with pytest.raises(pyopt.Error, match=r"'chip\.op' cannot be lowered: no pattern applies"):
        converted(text, full=True)


def refusing(op, rewriter):
    return rewriter.fail("not today")


def repeating(op, rewriter):
    return rewriter.replace(op, op.clone())


@pytest.mark.parametrize(
    ("rewrite", "type", "words"),
    [
        (refusing, "f16", "'arith.addf' cannot be lowered: not today"),
        (repeating, "f16", "the pattern 'repeating' keeps making illegal ops"),
        (widen, "bf16", "the type bf16 is not supported"),
    ],
)
def test_errors_are_at_the_op_left_illegal(rewrite, type, words):
    patterns = Patterns()
    patterns.on(arith.AddF)(rewrite)
    with pytest.raises(pyopt.Error, match=words) as caught:
        converted(CHAIN.replace("f16", type), patterns=patterns)
    assert caught.value.location.line == 2


def test_reconciling_follows_chains_and_keeps_casts_that_matter():
    module = parse(f"""func.func @f(%x: i32) -> (i32, i8) {{
      %a = {CAST} %x : i32 to i8
      %b:2 = {CAST} %a : i8 to f32, f32
      %c = {CAST} %b#0, %b#1 : f32, f32 to i32
      return %c, %a : i32, i8
    }}""")
    reconcile_casts(module)
    assert count(module, CAST) == 1
    assert "return %arg0, %0" in str(module)
