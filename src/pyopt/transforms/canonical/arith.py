"""The identities of `arith`. They hold for every NaN, signed zero and overflow, so those they build carry no flags."""

from __future__ import annotations

import math
from typing import Any

import pyopt.transforms.canonical.common.arith_folders  # noqa: F401 (it registers them)
from pyopt import ir
from pyopt.dialects import arith
from pyopt.ir import I1, Value, element_of
from pyopt.ir.constraints import Constraint, SignlessInteger
from pyopt.rewrite import Rewriter, Rules, constant_of, constants, match, variables
from pyopt.rewrite.rules.building import has_constants
from pyopt.transforms.canonical import CANONICAL_PATTERNS
from pyopt.transforms.canonical.common.numbers import (
    commutative_ops,
    constant_to_the_right,
    is_reflexive,
    smallest_signed,
)

addi, subi, muli, andi, ori, xori = map(match, [arith.AddI, arith.SubI, arith.MulI, arith.AndI, arith.OrI, arith.XOrI])
divsi, divui, remsi, remui = map(match, [arith.DivSI, arith.DivUI, arith.RemSI, arith.RemUI])
ceildivsi, ceildivui, floordivsi = map(match, [arith.CeilDivSI, arith.CeilDivUI, arith.FloorDivSI])
shli, shrsi, shrui = map(match, [arith.ShLI, arith.ShRSI, arith.ShRUI])
maxsi, maxui, minsi, minui = map(match, [arith.MaxSI, arith.MaxUI, arith.MinSI, arith.MinUI])
addui_ext, mulsi_ext, mului_ext = map(match, [arith.AddUIExtended, arith.MulSIExtended, arith.MulUIExtended])
addf, subf, mulf, divf, negf = map(match, [arith.AddF, arith.SubF, arith.MulF, arith.DivF, arith.NegF])
maximumf, minimumf, maxnumf, minnumf = map(match, [arith.MaximumF, arith.MinimumF, arith.MaxNumF, arith.MinNumF])
extsi, extui, trunci, extf, truncf = map(match, [arith.ExtSI, arith.ExtUI, arith.TruncI, arith.ExtF, arith.TruncF])
index_cast, index_castui, bitcast = map(match, [arith.IndexCast, arith.IndexCastUI, arith.Bitcast])
cmpi, cmpf, select = map(match, [arith.CmpI, arith.CmpF, arith.Select])

x, y, z, c, p, t, inner, flags, _ = variables("x y z c p t inner flags _")
a, b = constants("a b")

_Static: Constraint = Constraint("of static shape", has_constants)
_Wide = SignlessInteger.where("wider than i1", lambda type: type.width > 1)


def _opposites(pairs: str) -> dict[str, str]:
    one_way = dict(pair.split("-") for pair in pairs.split())
    return one_way | {second: first for first, second in one_way.items()}


_OPPOSITE = _opposites("eq-ne slt-sge sle-sgt ult-uge ule-ugt")
_FLOAT_OPPOSITE = _opposites("false-true oeq-une ogt-ule oge-ult olt-uge ole-ugt one-ueq ord-uno")


def _element(value: Value) -> Any:
    return element_of(value.type)


def _is_smallest(a: int, x: Value) -> bool:
    return a == smallest_signed(_element(x))


def _is_largest(a: int, x: Value) -> bool:
    return a == ~smallest_signed(_element(x))


def _narrows(x: Value, root: arith.Cast) -> bool:
    return bool(_element(x).width > _element(root.result).width)


def _widens(x: Value, root: arith.Cast) -> bool:
    return bool(_element(x).width < _element(root.result).width)


def _loses_nothing(x: Value, inner: Value) -> bool:
    """An index that goes to `i8` and back does lose something."""
    narrow, wide = _element(x), _element(inner)
    if not isinstance(narrow, ir.FloatType):
        return bool(narrow.width <= wide.width)
    holds_exponent = narrow.format.exponent_bits <= wide.format.exponent_bits
    return bool(narrow.format.specials == wide.format.specials == "ieee" and holds_exponent)


_SUMS = Rules(
    add_zero=addi(x, 0) >> x,
    add_after_subtract=addi(subi(x, y), y) >> x,
    add_constants=addi(addi(x, a), b) >> addi(x, lambda a, b: a + b),
    add_to_difference=addi(subi(x, a), b) >> addi(x, lambda a, b: b - a),
    add_to_complement=addi(subi(a, x), b) >> subi(lambda a, b: a + b, x),
    add_negated=addi(x, muli(y, -1)) >> subi(x, y),
    subtract_zero=subi(x, 0) >> x,
    subtract_self=subi(x, x) >> 0,
    subtract_after_add=subi(addi(x, y), y) >> x,
    subtract_difference=subi(x, subi(x, y)) >> y,
    subtract_minuend=subi(subi(x, y), x).of(_Static) >> subi(0, y),
    subtract_from_sum=subi(addi(x, a), b) >> addi(x, lambda a, b: a - b),
    subtract_sum=subi(b, addi(x, a)) >> subi(lambda a, b: b - a, x),
    subtract_constants=subi(subi(x, a), b) >> subi(x, lambda a, b: a + b),
    subtract_from_complement=subi(subi(a, x), b) >> subi(lambda a, b: a - b, x),
    subtract_complement=subi(b, subi(a, x)) >> addi(x, lambda a, b: b - a),
    subtract_offset=subi(b, subi(x, a)) >> subi(lambda a, b: a + b, x),
    add_extended_zero=addui_ext(x, 0) >> [x, 0],
)

_PRODUCTS = Rules(
    multiply_zero=muli(x, 0) >> 0,
    multiply_one=muli(x, 1) >> x,
    multiply_constants=muli(muli(x, a), b) >> muli(x, lambda a, b: a * b),
    multiply_signed_extended_zero=mulsi_ext(x, 0) >> [0, 0],
    multiply_unsigned_extended_zero=mului_ext(x, 0) >> [0, 0],
    multiply_unsigned_extended_one=mului_ext(x, 1) >> [x, 0],
    divsi_one=divsi(x, 1) >> x,
    divui_one=divui(x, 1) >> x,
    ceildivsi_one=ceildivsi(x, 1) >> x,
    ceildivui_one=ceildivui(x, 1) >> x,
    floordivsi_one=floordivsi(x, 1) >> x,
    remsi_one=remsi(x, 1) >> 0,
    remui_one=remui(x, 1) >> 0,
    divsi_product=divsi(muli(x, y, overflow=flags), y).where(lambda flags: "nsw" in flags) >> x,
    divui_product=divui(muli(x, y, overflow=flags), y).where(lambda flags: "nuw" in flags) >> x,
)

_BITS = Rules(
    and_zero=andi(x, 0) >> 0,
    and_ones=andi(x, -1) >> x,
    and_self=andi(x, x) >> x,
    and_not_self=andi(x, xori(x, -1)) >> 0,
    and_again=andi(andi(x, y).named(inner), y) >> inner,
    and_absorbs_or=andi(ori(x, y), y) >> y,
    and_constants=andi(andi(x, a), b) >> andi(x, lambda a, b: a & b),
    or_zero=ori(x, 0) >> x,
    or_ones=ori(x, -1) >> -1,
    or_self=ori(x, x) >> x,
    or_not_self=ori(x, xori(x, -1)) >> -1,
    or_again=ori(ori(x, y).named(inner), y) >> inner,
    or_absorbs_and=ori(andi(x, y), y) >> y,
    or_constants=ori(ori(x, a), b) >> ori(x, lambda a, b: a | b),
    xor_zero=xori(x, 0) >> x,
    xor_self=xori(x, x) >> 0,
    xor_twice=xori(xori(x, y), y) >> x,
    xor_constants=xori(xori(x, a), b) >> xori(x, lambda a, b: a ^ b),
    shli_zero=shli(x, 0) >> x,
    shrsi_zero=shrsi(x, 0) >> x,
    shrui_zero=shrui(x, 0) >> x,
)

_EXTREMA = Rules(
    maxsi_self=maxsi(x, x) >> x,
    maxui_self=maxui(x, x) >> x,
    minsi_self=minsi(x, x) >> x,
    minui_self=minui(x, x) >> x,
    maxsi_smallest=maxsi(x, a).where(_is_smallest) >> x,
    maxsi_largest=maxsi(x, a).where(_is_largest) >> a,
    minsi_smallest=minsi(x, a).where(_is_smallest) >> a,
    minsi_largest=minsi(x, a).where(_is_largest) >> x,
    maxui_smallest=maxui(x, 0) >> x,
    maxui_largest=maxui(x, -1) >> -1,
    minui_smallest=minui(x, 0) >> 0,
    minui_largest=minui(x, -1) >> x,
)

# Not among these: x + 0.0, which is 0.0 for -0.0; x - x, which is NaN for infinity; maxnumf(x, -inf), for NaN.
_FLOATS = Rules(
    addf_negative_zero=addf(x, -0.0) >> x,
    subf_zero=subf(x, 0.0) >> x,
    mulf_one=mulf(x, 1.0) >> x,
    mulf_zero=mulf(x, 0.0, fastmath=flags).where(lambda flags: {"nnan", "nsz"} <= flags) >> 0.0,
    divf_one=divf(x, 1.0) >> x,
    negf_twice=negf(negf(x)) >> x,
    mulf_negated=mulf(negf(x), negf(y), fastmath=flags) >> mulf(x, y, fastmath=flags),
    divf_negated=divf(negf(x), negf(y), fastmath=flags) >> divf(x, y, fastmath=flags),
    maximumf_self=maximumf(x, x) >> x,
    minimumf_self=minimumf(x, x) >> x,
    maxnumf_self=maxnumf(x, x) >> x,
    minnumf_self=minnumf(x, x) >> x,
    maximumf_lowest=maximumf(x, -math.inf) >> x,
    minimumf_highest=minimumf(x, math.inf) >> x,
    maxnumf_nan=maxnumf(x, a).where(lambda a: math.isnan(a)) >> x,
    minnumf_nan=minnumf(x, a).where(lambda a: math.isnan(a)) >> x,
)

# A rule that gives a variable applies only if that has the type of the result.
_CASTS = Rules(
    extsi_twice=extsi(extsi(x)) >> extsi(x),
    extui_twice=extui(extui(x)) >> extui(x),
    extsi_of_extui=extsi(extui(x)) >> extui(x),
    trunci_twice=trunci(trunci(x)) >> trunci(x),
    trunci_undoes_extsi=trunci(extsi(x)) >> x,
    trunci_undoes_extui=trunci(extui(x)) >> x,
    trunci_past_extsi=trunci(extsi(x)).where(_narrows) >> trunci(x),
    trunci_past_extui=trunci(extui(x)).where(_narrows) >> trunci(x),
    trunci_shortens_extsi=trunci(extsi(x)).where(_widens) >> extsi(x),
    trunci_shortens_extui=trunci(extui(x)).where(_widens) >> extui(x),
    truncf_undoes_extf=truncf(extf(x).named(inner)).where(_loses_nothing) >> x,
    index_cast_and_back=index_cast(index_cast(x).named(inner)).where(_loses_nothing) >> x,
    index_castui_and_back=index_castui(index_castui(x).named(inner)).where(_loses_nothing) >> x,
    index_cast_of_extsi=index_cast(extsi(x)) >> index_cast(x),
    index_castui_of_extui=index_castui(extui(x)) >> index_castui(x),
    bitcast_to_same=bitcast(x) >> x,
    bitcast_twice=bitcast(bitcast(x)) >> bitcast(x),
)

_CHOICES = Rules(
    compare_self=cmpi(p, x, x) >> (lambda p: is_reflexive(p)),
    compare_is_true=cmpi("eq", x, 1) >> x,
    compare_is_not_false=cmpi("ne", x, 0) >> x,
    compare_extui_with_zero=cmpi("ne", extui(x), 0) >> x,
    compare_extsi_with_zero=cmpi("ne", extsi(x), 0) >> x,
    compare_extsi=cmpi(p, extsi(x.of(t)), extsi(y.of(t))) >> cmpi(p, x, y),
    compare_extui=cmpi(p, extui(x.of(t)), extui(y.of(t))).where(lambda p: p[0] != "s") >> cmpi(p, x, y),
    not_cmpi=xori(cmpi(p, x, y), 1) >> cmpi(lambda p: _OPPOSITE[p], x, y),
    not_cmpf=xori(cmpf(p, x, y), 1) >> cmpf(lambda p: _FLOAT_OPPOSITE[p], x, y),
    select_same=select(_, x, x) >> x,
    select_condition=select(c, 1, 0) >> c,
    select_negation=select(c.of(t), 0, 1).of(t).of(_Static) >> xori(c, 1),
    select_as_extension=select(c.of(I1), 1, 0).of(_Wide) >> extui(c),
    select_on_not=select(xori(c, 1), x, y) >> select(c, y, x),
    select_again_if_true=select(c, select(c, x, _), z) >> select(c, x, z),
    select_again_if_false=select(c, x, select(c, _, z)) >> select(c, x, z),
    select_if_equal=select(cmpi("eq", x, y), x, y) >> y,
    select_unless_equal=select(cmpi("ne", x, y), x, y) >> x,
)

CANONICAL_PATTERNS.extend(_SUMS + _PRODUCTS + _BITS + _EXTREMA + _FLOATS + _CASTS + _CHOICES)
CANONICAL_PATTERNS.on(*commutative_ops("arith"))(constant_to_the_right)


@CANONICAL_PATTERNS.on(arith.CmpI)
def _compare_constant_on_the_right(op: arith.CmpI, rewriter: Rewriter) -> bool:
    if constant_of(op.lhs) is None or constant_of(op.rhs) is not None:
        return rewriter.fail("the operands are in order")
    return rewriter.replace(op, arith.CmpI(op.predicate.translate(str.maketrans("lg", "gl")), op.rhs, op.lhs))


@CANONICAL_PATTERNS.on(arith.AddUIExtended, arith.MulSIExtended, arith.MulUIExtended)
def _drop_unused_high_part(op: ir.Op, rewriter: Rewriter) -> bool:
    low, high = op.results
    if high.uses:
        return rewriter.fail("the second result is used")
    plain = arith.AddI if isinstance(op, arith.AddUIExtended) else arith.MulI
    rewriter.replace_uses(low, rewriter.emit(plain(*op.operands)))
    return rewriter.erase(op)
