"""What the ops of `tosa` share: their syntax, their enumerations, and constant shapes."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.common.inference import ELEMENTS, Dims, Inferred, Literal, integers_of, tensor_of
from pyopt.ir import Property, Result, Shape, kinds
from pyopt.ir.constraints import Constraint, instance_of
from pyopt.ir.diagnostics import counted
from pyopt.ir.traits import NonLocalVerifier
from pyopt.syntax import Directive, Draft, Printer
from pyopt.syntax.formats.draft import add_attributes

NAN_MODE = kinds.Enum("#tosa.nan_mode", "PROPAGATE IGNORE")
RESIZE_MODE = kinds.Enum("#tosa.resize_mode", "NEAREST_NEIGHBOR BILINEAR")
ROUNDING_MODE = kinds.Enum("#tosa.rounding_mode", "SINGLE_ROUND INEXACT_ROUND DOUBLE_ROUND")
_CASES = {**NAN_MODE.cases, **RESIZE_MODE.cases, **ROUNDING_MODE.cases}

AXIS = kinds.Integer(ir.I32)
BOOLEAN = kinds.Boolean()
TYPE = kinds.Attr("a type", ir.Type)
Number = tensor_of("biuf")
Single = Number.where("of the shape [1]", lambda type: type.shape == (1,))


def of_rank(rank: int, kinds: str = "biuf") -> Constraint[ir.TensorType]:
    return tensor_of(kinds).where(f"of rank {rank}", lambda type: type.rank == rank)


class ShapeType(ir.DialectType, mnemonic="!tosa.shape"):
    """A list of `length` sizes."""

    length: int
    rule = '"<" INTEGER ">"'

    def print(self, spell: ir.Spell) -> str:
        return f"<{self.length}>"


ShapeOperand = instance_of("a !tosa.shape", ShapeType)


class _OperandsAndAttributes(Directive):
    """`%a, %b {nan_mode = IGNORE}`: in this dictionary, the case of an enumeration is a bare word."""

    rule = f"""
        items{{VALUE}} ["{{" items{{setting}} "}}"] ":" function_type
        setting: KEY ["=" setting_value]
        setting_value: ATTRIBUTE | case
        !case: {kinds.one_of(_CASES)}
    """

    def parse(self, draft: Draft, *children: Any) -> None:
        names, settings, type = children
        fields = draft.op_class.schema.operands
        if len(names) != len(fields) and not any(field.variadic for field in fields):
            raise draft.error(f"needs {counted(len(fields), 'operand')}, not {len(names)}")
        draft.fields.update((field.name, names if field.variadic else names[at]) for at, field in enumerate(fields))
        draft.types.update(operands=type.inputs, results=type.results)
        for key, value in settings or ():
            add_attributes(draft, ir.DictionaryAttr.of({key.text: _CASES.get(value) or value or ir.UNIT}))

    def print(self, printer: Printer, op: ir.Op) -> str:
        text = printer.attributes(op)
        for word, case in _CASES.items():
            if case in op.properties.values():
                text = text.replace(f"= {printer.spell(case)}", f"= {word}", 1)
        return (
            f"{printer.values(op.operands)}{text} : {printer.spell(ir.FunctionType(op.operand_types, op.result_types))}"
        )


class TosaOp(Inferred):
    _all = _OperandsAndAttributes()
    format = "$_all"


class Const(Literal, name="tosa.const"):
    value = Property(ELEMENTS, key="values")
    output = Result(Number)


class ConstShape(TosaOp, name="tosa.const_shape"):
    value = Property(kinds.Attr("a dense constant", ir.DenseElementsAttr), key="values")
    output = Result(ShapeOperand)

    @property
    def sizes(self) -> Dims:
        return integers_of(self.value)[: self.output.type.length]

    def infer(self) -> Shape:
        type, length = self.value.type, self.output.type.length
        self.require(
            type.element is ir.INDEX and type.shape in [(length,), (length or 1,)],
            f"needs {length} indices, not {type}",
        )
        return ()


class Shaping(TosaOp, traits=[NonLocalVerifier]):
    """An op that takes shapes, which in TOSA 1.0 are constants."""

    def sizes(self, shape: ir.Value, length: int | None = None) -> Dims:
        if not isinstance(shape.op, ConstShape):
            raise self.error("needs each of its shapes to come from 'tosa.const_shape'")
        self.check_length(len(shape.op.sizes) if length is None else length, shape=shape.op.sizes)
        return shape.op.sizes
