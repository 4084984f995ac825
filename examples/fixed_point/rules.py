"""Chapter 3: rules for the integer arithmetic that the language turns into. The tests prove them at every width."""

from pyopt.dialects import arith
from pyopt.manager import Pass
from pyopt.rewrite import Rules, apply_greedily, match, variables

addi, shli, minsi, maxsi = map(match, [arith.AddI, arith.ShLI, arith.MinSI, arith.MaxSI])
x, y, n, low, high, clamped = variables("x y n low high clamped")

RULES = Rules(
    shift_once=addi(shli(x, n).once(), shli(y, n).once()) >> shli(addi(x, y), n),
    clamp_once=maxsi(minsi(maxsi(minsi(x, high), low).named(clamped), high), low) >> clamped,
)


class Simplify(Pass, name="fix-simplify"):
    """Shift a sum in place of its terms, and clamp only once."""

    def run(self, op):
        apply_greedily(op, RULES)
