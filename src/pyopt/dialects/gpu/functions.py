"""Modules and functions that are compiled for a device."""

from __future__ import annotations

from typing import Any

from pyopt import ir
from pyopt.dialects.common.functions import ATTRIBUTE_LISTS, FUNCTION_TYPE, Signature, verify_function, verify_return
from pyopt.dialects.common.returns import Returning
from pyopt.dialects.gpu.attributes import SelectObject
from pyopt.dialects.gpu.attributions import WORKGROUP_COUNT, AttributingOp, Attributions, verify_attributions
from pyopt.ir import Body, Flag, Op, OptionalProperty, Property, kinds
from pyopt.ir.diagnostics import listed
from pyopt.ir.registry import ATTRIBUTE_CHECKS
from pyopt.ir.traits import (
    AffineScope,
    GraphRegions,
    Isolated,
    NoTerminator,
    SymbolScope,
    has_parent,
)
from pyopt.syntax import Draft


class _Targets(kinds.ArrayOf[ir.Attribute]):
    """Written as an array is, but with a rule of its own, since any attribute could be mistaken for the body."""

    rule = '"[" items{ATTRIBUTE} "]"'


class _LaunchSize(kinds.IntegerArray):
    def __init__(self) -> None:
        super().__init__(ir.I32)
        self.description += " of length 3"

    def accepts(self, attribute: ir.Attribute) -> bool:
        return isinstance(attribute, ir.DenseArrayAttr) and super().accepts(attribute) and len(attribute.values) == 3


_LAUNCH_SIZE = _LaunchSize()


def _check_known_size(op: Op, key: str, size: ir.Attribute) -> None:
    """A function of another dialect states these sizes as discardable attributes."""
    if not _LAUNCH_SIZE.accepts(size):
        raise op.error(f"needs '{key}' to be {_LAUNCH_SIZE.description}, not {size}")


ATTRIBUTE_CHECKS.update({f"gpu.known_{level}_size": _check_known_size for level in ("block", "grid", "cluster")})


class Module(ir.Symbol, name="gpu.module", traits=[GraphRegions, Isolated, NoTerminator, SymbolScope]):
    """Code that is compiled together, for each of `targets`."""

    sym_name = Property(kinds.SymbolName())
    body = Body()
    targets = OptionalProperty(_Targets(kinds.Attr[ir.Attribute]("a target", ir.OpaqueAttr, ir.DialectAttribute)))
    offloading_handler = OptionalProperty(
        kinds.Attr[ir.Attribute]("an offloading handler", SelectObject, ir.OpaqueAttr), key="offloadingHandler"
    )
    format = "$sym_name (`<` $offloading_handler^ `>`)? ($targets^)? attr-dict-with-keyword $body"

    @property
    def contents(self) -> ir.Block:
        return self.body.entry

    def verify(self) -> None:
        if self.contents.arguments:
            raise self.error("cannot have block arguments")
        if self.targets == ():
            raise self.error("needs at least one target, or no list of them")


class _NamedSignature(Signature):
    def parse(self, draft: Draft, *children: Any) -> None:
        super().parse(draft, *children)
        if len(draft.arguments) != len(draft.fields["function_type"].inputs):
            raise draft.error("must name its arguments")


class Func(ir.FunctionLike, AttributingOp, name="gpu.func", traits=[AffineScope, has_parent("gpu.module")]):
    """A function of the device. The host can launch one that is a `kernel`."""

    sym_name = Property(kinds.SymbolName())
    function_type = Property(FUNCTION_TYPE)
    body = Body(many_blocks=True)
    kernel = Flag(key="gpu.kernel")
    workgroup_count = Property(WORKGROUP_COUNT, key="workgroup_attributions", default=0)
    known_block_size = OptionalProperty(_LAUNCH_SIZE)
    known_grid_size = OptionalProperty(_LAUNCH_SIZE)
    known_cluster_size = OptionalProperty(_LAUNCH_SIZE)
    arg_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    res_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    workgroup_attrib_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    private_attrib_attrs = OptionalProperty(ATTRIBUTE_LISTS)
    _signature = _NamedSignature()
    _workgroup = Attributions("workgroup", "workgroup_attrib_attrs")
    _private = Attributions("private", "private_attrib_attrs")
    format = """$sym_name `` $_signature ($_workgroup^)? ($_private^)? (`kernel` $kernel^)?
        attr-dict-with-keyword bare($body)"""

    @property
    def first_attribution(self) -> int:
        return len(self.function_type.inputs)

    def verify(self) -> None:
        if self.kernel and self.function_type.results:
            raise self.error(f"is a kernel, so it cannot return {listed(self.function_type.results)}")
        verify_attributions(self)
        verify_function(self, extra_arguments=True)


class Return(Returning, name="gpu.return", traits=[has_parent("gpu.func")]):
    def verify(self) -> None:
        verify_return(self)
