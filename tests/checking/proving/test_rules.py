import re

import pytest

from pyopt import ir
from pyopt.checking import MismatchError, prove_rules
from pyopt.dialects import arith, index
from pyopt.rewrite import Rules, constants, match, variables
from pyopt.rewrite.rules.rule_sets import CompiledRule
from pyopt.transforms import CANONICAL_PATTERNS
from tests.support import ROOT

pytest.importorskip("z3")

addi, muli, divsi, shrsi, shli, addf = map(
    match, [arith.AddI, arith.MulI, arith.DivSI, arith.ShRSI, arith.ShLI, arith.AddF]
)
(x,), (a, b) = variables("x"), constants("a b")

CANONICAL_PATTERNS.matching(arith.AddI), CANONICAL_PATTERNS.matching(index.Add)  # which loads them
BUILT_IN = [
    each
    for each in CANONICAL_PATTERNS
    if isinstance(each.rewrite, CompiledRule) and each.roots[0].name.startswith(("arith.", "index."))
]
LISTED = set(
    re.findall(
        r"`(\w+)`",
        (ROOT / "docs" / "check-rules.md").read_text().partition("### The built-in rules")[2].partition("\n## ")[0],
    )
)


@pytest.mark.parametrize("pattern", BUILT_IN, ids=lambda pattern: pattern.name)
def test_a_built_in_rule_is_proved_or_listed(pattern):
    is_listed = pattern.name in LISTED
    proof = prove_rules([pattern], time_limit=0.1 if is_listed else 60)[pattern.name]
    assert proof.unknown or proof.proved if is_listed else proof.proved and not proof.unknown


@pytest.mark.parametrize(
    "rule",
    [
        divsi(x, 4) >> shrsi(x, 2),
        addf(x, 0.0) >> x,
        muli(addi(x, a), b) >> addi(muli(x, b), lambda a, b: a + b),
        addi(x, x) >> shli(x, 1),
    ],
    ids=["negative", "minus-zero", "constants", "one-bit"],
)
def test_a_wrong_rule_gets_the_values_that_break_it(rule):
    with pytest.raises(MismatchError, match="the rule 'wrong' is wrong: result 0") as caught:
        prove_rules(Rules(wrong=rule))
    assert len(caught.value.arguments) == 1 and "arith." in caught.value.notes[-1].message


def test_constants_are_symbolic_if_they_can_be():
    powers = muli(x, a).where(lambda a: a > 1 and a.bit_count() == 1) >> shli(x, lambda a: a.bit_length() - 1)
    proofs = prove_rules(Rules(sum=addi(addi(x, a), b) >> addi(x, lambda a, b: a + b), power=powers))
    assert (ir.I64 in proofs["sum"].proved, proofs["sum"].unknown) == (True, [])
    assert (proofs["power"].proved[-1], proofs["power"].unknown[0]) == (ir.I8, ir.I16)
