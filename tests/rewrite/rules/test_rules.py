import subprocess
import sys

import pytest

import pyopt
from pyopt import ir
from pyopt.dialects import arith, math, memref, scf, vector
from pyopt.ir.constraints import AnyFloat
from pyopt.rewrite import RuleError, Rules, apply_greedily, constants, match, variables
from tests.support import EXAMPLES, parse

addi, subi, muli, cmpi, extsi = map(match, [arith.AddI, arith.SubI, arith.MulI, arith.CmpI, arith.ExtSI])
addf, select, absi, load, wide = map(match, [arith.AddF, arith.Select, math.AbsI, memref.Load, arith.MulSIExtended])
x, y, z, p, t, _ = variables("x y z p t _")
a, b = constants("a b")

ARGUMENTS = "%x: i32, %y: i32, %n: i8, %f: f32, %c: i1, %m: memref<4xi32>, %i: index"
NUMBERS = "%two = arith.constant 2 : i32 %three = arith.constant 3 : i32 %zero = arith.constant 0.0 : f32"


def rewritten(rule, body, type="i32"):
    """The expression that `%r` has become, or None if the rule does not apply."""
    module = parse(f"func.func @f({ARGUMENTS}) -> {type} {{ {NUMBERS} {body} return %r : {type} }}")
    if not apply_greedily(module, Rules(rule=rule), fold=False, max_rewrites=1, debug=True).applied["rule"]:
        return None
    return expression(module.contents.first.body.entry.last.operands[0])


def expression(value):
    if value.op is None:
        return value.name
    if isinstance(value.op, arith.Constant):
        return str(value.op.value)
    parts = [getattr(value.op, "predicate", ""), *map(expression, value.op.operands)]
    return f"{value.op.name.split('.')[1]}({', '.join(filter(None, parts))})"


ADD_SUB = "%s = arith.subi %x, %y : i32 %r = arith.addi %y, %s : i32"
ADD_TWO = "%s = arith.addi %two, %x : i32 %r = arith.addi %three, %s : i32"
EXTEND = "%s = arith.extsi %n : i8 to i32 %r = arith.addi %s, %s : i32"


@pytest.mark.parametrize(
    ("rule", "body", "expected"),
    [
        (addi(subi(x, y), y) >> x, ADD_SUB, "%x"),
        (addi(subi(x, y), x) >> x, ADD_SUB, None),
        (addi(subi(_, _), x) >> x, ADD_SUB, "%y"),
        (addi(subi(x, y).named(z), y) >> muli(z, absi(x)), ADD_SUB, "muli(subi(%x, %y), absi(%x))"),
        (addi(addi(x, a), b) >> addi(x, lambda a, b: a + b), ADD_TWO, "addi(%x, 5 : i32)"),
        (addi(addi(x, 2), 3) >> 7, ADD_TWO, "7 : i32"),
        (addi(addi(x, 3), 2) >> 7, ADD_TWO, None),
        (addi(addi(x, a), b).where(lambda a, b: a > b) >> x, ADD_TWO, None),
        (addi(x, y).where(lambda x: x.op) >> x, ADD_SUB, "subi(%x, %y)"),  # the condition picks the order
        (addi(extsi(x.of(ir.I8)), _) >> extsi(x), EXTEND, "extsi(%n)"),
        (addi(extsi(x.of(ir.I16)), _) >> extsi(x), EXTEND, None),
        (addi(extsi(x).once(), _) >> extsi(x), EXTEND, None),
        (addi(extsi(x), _) >> x, EXTEND, None),
        (addi(extsi(x, result=t), _) >> absi(extsi(absi(x), result=t)), EXTEND, "absi(extsi(absi(%n)))"),
        (select(_, x.of(AnyFloat), _) >> x, "%r = arith.select %c, %x, %y : i32", None),
        (load(x, [y]) >> load(x, [0]), "%r = memref.load %m[%i] : memref<4xi32>", "load(%m, 0 : index)"),
        (load(x, [y, z]) >> 0, "%r = memref.load %m[%i] : memref<4xi32>", None),
        (wide(x, y) >> [y, x], "%low, %r = arith.mulsi_extended %x, %y : i32", "%x"),
        (addi(x, y, overflow={"nsw"}) >> x, "%r = arith.addi %x, %y overflow<nsw> : i32", "%x"),
        (addi(x, y, overflow={"nsw"}) >> x, "%r = arith.addi %x, %y : i32", None),
    ],
)
def test_matching_and_building(rule, body, expected):
    assert rewritten(rule, body) == expected


def test_properties_are_matched_bound_and_computed():
    body = "%r = arith.cmpi slt, %x, %y : i32"
    assert rewritten(cmpi("eq", x, y) >> 0, body, "i1") is None
    assert rewritten(cmpi(p, x, y) >> cmpi(lambda p: p.replace("l", "g"), y, x), body, "i1") == "cmpi(sgt, %y, %x)"


def test_the_zeros_of_floats_differ():
    body = "%r = arith.addf %f, %zero : f32"
    assert rewritten(addf(x, -0.0) >> x, body, "f32") is None
    assert rewritten(addf(x, 0.0) >> x, body, "f32") == "%f"


def test_an_operand_that_the_rule_leaves_out_must_be_absent():
    rule = match(vector.Reduction)("add", _) >> 0
    splat = "%v = vector.broadcast %x : i32 to vector<2xi32>"
    assert rewritten(rule, f"{splat} %r = vector.reduction <add>, %v : vector<2xi32> into i32") == "0 : i32"
    assert rewritten(rule, f"{splat} %r = vector.reduction <add>, %v, %y : vector<2xi32> into i32") is None


def test_sets_add_and_benefit_decides():
    rules = Rules(plain=addi(x, y) >> x) + Rules(better=(addi(x, y) >> y).with_benefit(2))
    assert [pattern.name for pattern in rules.matching(arith.AddI)] == ["better", "plain"]


def test_a_new_op_of_another_type_is_an_error():
    with pytest.raises(pyopt.Error, match=r"the rule 'rule' gives \[i1\] in place of \[i32\]"):
        rewritten(addi(x, y) >> cmpi("eq", x, y), ADD_SUB)


@pytest.mark.parametrize(
    ("define", "words"),
    [
        (lambda: addi(x) >> x, "AddI needs its operand 'rhs'"),
        (lambda: addi(x, y, z, z) >> x, r"AddI takes \(lhs, rhs, overflow\)"),
        (lambda: addi(x, y, overflwo=z) >> x, "did you mean 'overflow'"),
        (lambda: match(arith.AddI.name), "takes an op class"),
        (lambda: addi(x, y), "in the rule 'bad': it must have the form"),
        (lambda: x >> x, "the left side must be an op"),
        (lambda: addi(x, y) >> z, "the left side has no variable 'z'"),
        (lambda: addi(x, _) >> _, "the left side has no variable '_'"),
        (lambda: addi(x, y).where(lambda q: q) >> x, "the left side has no variable 'q'"),
        (lambda: addi(x, "one") >> x, "must be a variable, an op or a number"),
        (lambda: addi(x, y) >> "x", "a value must be"),
        (lambda: cmpi("less", x, y) >> 0, "must be one of eq, ne"),
        (lambda: addi(x, y) >> cmpi(lhs=x, rhs=y), "needs its property 'predicate'"),
        (lambda: addi(x, y) >> absi(extsi(x)), "needs the type of its result"),
        (lambda: addi(x, y) >> addi(1, 2), "nothing gives a type to the number"),
        (lambda: addi(x, y) >> absi(x.once()), "conditions belong on the left side"),
        (lambda: addi(wide(x, y), z) >> z, "has 2 results, so it cannot be an operand"),
        (lambda: wide(x, y) >> x, "the left side has 2 results, but the right side has 1"),
        (lambda: addi(x, y) >> match(scf.If)(x), "a rule cannot build If"),
    ],
)
def test_a_malformed_rule_fails_where_it_is_defined(define, words):
    with pytest.raises(RuleError, match=words):
        Rules(bad=define())


def test_the_example():
    done = subprocess.run([sys.executable, EXAMPLES / "fold_and_fuse.py"], capture_output=True, text=True, check=True)
    trace, _, module = done.stdout.partition("module {")
    assert "arith.muli(3, 4): fold_product applies" in trace
    assert [op.name for op in parse("module {" + module).walk()][2:] == ["arith.constant", "math.fma", "func.return"]
    assert "arith.constant 17 : i32" in module
