"""A dialect's own type goes through functions, calls, branches and loops, and can be checked at the entry."""

import pytest

import pyopt
from pyopt import ir
from pyopt.checking import MismatchError, UncheckedError
from pyopt.interpreter import evaluates
from pyopt.ir.traits import Pure
from pyopt.manager import Pass, option
from pyopt.rewrite import STRUCTURAL_PATTERNS, ConversionTarget, Patterns, TypeConverter, convert, retype
from pyopt.rewrite.emit import compare, select


class Residue(ir.DialectType, mnemonic="!residues.mod7"):
    def storage_type(self):
        return ir.I32

    def normalize(self, numbers):
        return numbers % 7


class Opaque(ir.DialectType, mnemonic="!residues.opaque"):
    pass


class Add(ir.Op, name="residues.add", traits=[Pure]):
    lhs = ir.Operand()
    rhs = ir.Operand(like="lhs")
    result = ir.Result(like="lhs")
    format = "$lhs `,` $rhs attr-dict `:` type($lhs)"


@evaluates(Add)
def _(lhs, rhs):
    return (lhs + rhs) % 7


class Types(TypeConverter):
    def convert_type(self, type):
        return ir.I32 if type is Residue() else super().convert_type(type)


class Lower(Pass):
    """Right only for residues below 7, and only if `limit` is 7."""

    limit: int = option(default=7, help="The least sum that is reduced.")

    def run(self, op):
        patterns = Patterns()
        patterns.on("tensor.extract", "memref.load", "memref.store")(retype)

        @patterns.on(Add)
        def _(op, rewriter):
            total = rewriter.converted(op.lhs) + rewriter.converted(op.rhs)
            return rewriter.replace(op, select(compare("slt", total, self.limit), total, total - 7))

        convert(op, ConversionTarget(illegal=["residues"]), patterns + STRUCTURAL_PATTERNS, Types())


BODIES = {
    "call": "%r = func.call @add(%x, %y) : (!r, !r) -> !r",
    "indirect": "%f = func.constant @add : (!r, !r) -> !r  %r = func.call_indirect %f(%x, %y) : (!r, !r) -> !r",
    "select": "%s = residues.add %x, %y : !r  %r = arith.select %c, %s, %y : !r",
    "if": "%r = scf.if %c -> !r { %s = residues.add %x, %y : !r  scf.yield %s : !r } else { scf.yield %x : !r }",
    "for": """%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%v = %x) -> !r {
        %s = residues.add %v, %y : !r  scf.yield %s : !r }""",
    "affine": "%r = affine.for %i = 0 to 3 iter_args(%v = %x) -> !r { %s = residues.add %v, %y : !r  affine.yield %s : !r }",
    "while": """%r = scf.while (%v = %x, %go = %c) : (!r, i1) -> !r { scf.condition(%go) %v : !r } do {
        ^bb0(%v: !r): %s = residues.add %v, %y : !r  %no = arith.constant false  scf.yield %s, %no : !r, i1 }""",
    "branches": """cf.cond_br %c, ^add(%x : !r), ^end(%y : !r)
        ^end(%r: !r): cf.br ^exit
        ^add(%v: !r): %s = residues.add %v, %y : !r  cf.br ^end(%s : !r)
        ^exit:""",
    "tensor": "%e = tensor.extract %t[%c1] : tensor<2x!r>  %r = residues.add %e, %y : !r",
    "memref": "%e = memref.load %m[%c1] : memref<2x!r>  %r = residues.add %e, %y : !r  memref.store %r, %m[%c0] : memref<2x!r>",
}


def program(body):
    return pyopt.parse(f"""
        !r = !residues.mod7
        func.func private @add(%x: !r, %y: !r) -> !r {{ %s = residues.add %x, %y : !r  return %s : !r }}
        func.func @main(%x: !r, %y: !r, %c: i1, %t: tensor<2x!r>, %m: memref<2x!r>) -> (!r, tensor<2x!r>) {{
          %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c3 = arith.constant 3 : index
          {body}
          return %r, %t : !r, tensor<2x!r>
        }}""")


@pytest.mark.parametrize("name", BODIES)
def test_the_type_is_gone_and_the_behaviour_stays(name):
    module = program(BODIES[name])
    with pytest.raises(MismatchError):
        pyopt.check(module.clone(), [Lower(limit=8)])
    pyopt.check(module, [Lower()])
    assert "residues" not in str(module)
    assert "unrealized" not in str(module)


def test_a_type_with_no_storage_is_refused_with_advice():
    module = pyopt.parse("func.func @main(%x: !residues.opaque) -> !residues.opaque { return %x : !residues.opaque }")
    with pytest.raises(UncheckedError, match=r"define storage_type\(\) in Opaque"):
        pyopt.check(module, "canonicalize")
