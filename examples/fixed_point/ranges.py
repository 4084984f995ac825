"""Chapter 2: a dataflow analysis of how many bits each count needs, and a pass that uses it."""

from pyopt.analysis import Lattice, SparseForwardDataFlowAnalysis, get_analysis
from pyopt.manager import Pass

from .dialect import WIDTH, Add, Mul, Rescale, Saturate


class Bits(SparseForwardDataFlowAnalysis):
    """A state only rises, and stops at the full width, so the solver ends on loops too."""

    lattice = Lattice(WIDTH, max)

    def visit_operation(self, op, operands):
        match op:
            case Add():
                bits = max(operands) + 1
            case Mul():
                bits = sum(operands)
            case Rescale():
                bits = max(operands[0] + op.shift, 1)
            case Saturate():
                bits = min(operands[0], op.bits)
            case _:
                return None
        return [min(bits, WIDTH)]


class DropSaturations(Pass, name="fix-drop-saturations"):
    """Drop each saturation whose operand is known to fit."""

    def run(self, op):
        bits = get_analysis(Bits, op).states
        for needless in [each for each in op.walk(Saturate) if bits.get(each.source, WIDTH) <= each.bits]:
            needless.replace_with([needless.source])
