"""Starting a kernel on a grid of blocks of threads."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import builtin
from pyopt.dialects.gpu.asynchronous import AsyncOp
from pyopt.dialects.gpu.attributes import ASYNC_TOKEN
from pyopt.dialects.gpu.attributions import WORKGROUP_COUNT, AttributingOp, Attributions, verify_attributions
from pyopt.dialects.gpu.functions import Func, Module
from pyopt.ir import (
    Body,
    Op,
    Operand,
    Operands,
    OptionalOperand,
    OptionalProperty,
    OptionalResult,
    Property,
    kinds,
    traits,
)
from pyopt.ir.constraints import Index, exactly
from pyopt.ir.diagnostics import listed
from pyopt.ir.registry import ATTRIBUTE_CHECKS
from pyopt.ir.traits import AffineScope, AllocationScope, Loop, ParallelLoop, Pure, RecursiveEffects, has_parent
from pyopt.syntax import Argument, Directive, Draft, Printer

CONTAINER_MODULE = "gpu.container_module"
"""The unit attribute that a module must have if it holds a `gpu.launch_func`."""


def _check_container(op: Op, key: str, attribute: ir.Attribute) -> None:
    if attribute is ir.UNIT and not isinstance(op, builtin.Module):
        raise op.error(f"cannot have '{key}', which is for a 'builtin.module'")


ATTRIBUTE_CHECKS[CONTAINER_MODULE] = _check_container


def _size_fields(level: str, sizes: Sequence[object]) -> dict[str, Any]:
    return {f"{level}_size_{axis}": size for axis, size in zip("xyz", sizes, strict=True)}


class LaunchLike(AsyncOp):
    """Runs a kernel once for each thread of each block. Blocks may be grouped into clusters."""

    grid_size_x = Operand(Index | exactly(ir.I32) | exactly(ir.I64))
    grid_size_y = Operand(like="grid_size_x")
    grid_size_z = Operand(like="grid_size_x")
    block_size_x = Operand(like="grid_size_x")
    block_size_y = Operand(like="grid_size_x")
    block_size_z = Operand(like="grid_size_x")
    cluster_size_x = OptionalOperand(grid_size_x.constraint)
    cluster_size_y = OptionalOperand(like="cluster_size_x")
    cluster_size_z = OptionalOperand(like="cluster_size_x")
    dynamic_shared_memory_size = OptionalOperand(ir.I32)
    async_token = OptionalResult(ASYNC_TOKEN)

    @property
    def grid_size(self) -> tuple[ir.Value, ...]:
        return self.grid_size_x, self.grid_size_y, self.grid_size_z

    @property
    def block_size(self) -> tuple[ir.Value, ...]:
        return self.block_size_x, self.block_size_y, self.block_size_z

    @property
    def cluster_size(self) -> tuple[ir.Value, ...]:
        """Empty if there are no clusters."""
        return tuple(size for size in (self.cluster_size_x, self.cluster_size_y, self.cluster_size_z) if size)

    def verify(self) -> None:
        if len(self.cluster_size) not in (0, 3):
            raise self.error(f"needs 3 cluster sizes or none, but has {len(self.cluster_size)}")


class _Levels(Directive):
    """`blocks(%x, %y, %z) in (%nx = %a, %ny = %b, %nz = %c)`, between the like for clusters, if any, and threads."""

    rule = """
        ["clusters" launch_level] "blocks" launch_level "threads" launch_level
        launch_level: "(" list{VALUE} ")" "in" bindings
    """

    def parse(self, draft: Draft, *children: Any) -> None:
        levels = {name: level for name, level in zip(("cluster", "grid", "block"), children, strict=True) if level}
        ids, sizes = {}, {}
        for name, (ids[name], bindings) in levels.items():
            if len(ids[name]) != 3 or len(bindings) != 3:
                raise draft.error(
                    f"needs 3 ids and 3 sizes for its {name}, but has {len(ids[name])} and {len(bindings)}"
                )
            sizes[name], operands = zip(*bindings, strict=True)
            draft.fields.update(_size_fields(name, draft.resolve(operands, ir.INDEX)))
        names = [*ids["grid"], *ids["block"], *sizes["grid"], *sizes["block"]]
        names += [*ids.get("cluster", ()), *sizes.get("cluster", ())]
        draft.arguments = [Argument(name, ir.INDEX) for name in names]

    def print(self, printer: Printer, op: Launch) -> str:
        levels = (
            ("clusters", op.cluster_ids, op.cluster_dims, op.cluster_size),
            ("blocks", op.block_ids, op.grid_dims, op.grid_size),
            ("threads", op.thread_ids, op.block_dims, op.block_size),
        )
        return " ".join(
            f"{word}({printer.values(ids)}) in {printer.bindings(dims, size)}"
            for word, ids, dims, size in levels
            if ids
        )


class Launch(
    LaunchLike,
    AttributingOp,
    name="gpu.launch",
    traits=[AffineScope, AllocationScope, Loop, ParallelLoop, RecursiveEffects],
):
    """A kernel written in place. Its arguments give each thread its ids, and the sizes again as `..._dims`.

    `module` and `function` are the names that the kernel takes when it is outlined.
    """

    grid_size_x = Operand(Index)
    cluster_size_x = OptionalOperand(Index)
    body = Body(many_blocks=True)
    workgroup_count = Property(WORKGROUP_COUNT, key="workgroup_attributions", default=0)
    module = OptionalProperty(kinds.SymbolUse())
    function = OptionalProperty(kinds.SymbolUse())
    _levels = _Levels()
    _workgroup = Attributions("workgroup")
    _private = Attributions("private")
    format = """($_async^)? $_levels (`dynamic_shared_memory_size` $dynamic_shared_memory_size^)?
        (`module` `(` $module^ `)`)? (`function` `(` $function^ `)`)? ($_workgroup^)? ($_private^)?
        bare($body) attr-dict"""

    @staticmethod
    def of(grid_size: Sequence[ir.Value], block_size: Sequence[ir.Value], **fields: Any) -> Launch:
        """A launch with no clusters, whose body has its arguments and its terminator."""
        body = ir.Block([ir.INDEX] * 12, [Terminator(location=fields.get("location", ir.UNKNOWN))])
        return Launch(**_size_fields("grid", grid_size), **_size_fields("block", block_size), body=body, **fields)

    @property
    def block_ids(self) -> tuple[ir.BlockArgument, ...]:
        return self._triple(0)

    @property
    def thread_ids(self) -> tuple[ir.BlockArgument, ...]:
        return self._triple(1)

    @property
    def grid_dims(self) -> tuple[ir.BlockArgument, ...]:
        return self._triple(2)

    @property
    def block_dims(self) -> tuple[ir.BlockArgument, ...]:
        return self._triple(3)

    @property
    def cluster_ids(self) -> tuple[ir.BlockArgument, ...]:
        return self._triple(4)

    @property
    def cluster_dims(self) -> tuple[ir.BlockArgument, ...]:
        return self._triple(5)

    @property
    def first_attribution(self) -> int:
        return 2 * len(self.grid_size + self.block_size + self.cluster_size)

    def _triple(self, number: int) -> tuple[ir.BlockArgument, ...]:
        return self.body.entry.arguments[: self.first_attribution][3 * number : 3 * number + 3]

    def verify(self) -> None:
        super().verify()
        verify_attributions(self)
        for type in self.body.entry.argument_types[: self.first_attribution]:
            if type is not ir.INDEX:
                raise self.error(f"needs the ids and sizes among its arguments to be index, not {type}")

    def verify_regions(self) -> None:
        for last in (block.terminator for block in self.body):
            if not last.successors and not isinstance(last, Terminator):
                raise last.error(f"cannot leave a '{self.name}': only '{Terminator.name}' can")


class Terminator(Op, name="gpu.terminator", traits=[Pure, traits.Terminator, has_parent("gpu.launch")]):
    format = "attr-dict"


class _SizeType(Directive):
    """`: i32`, the type of all the sizes, unless that is `index`."""

    rule = '[":" TYPE]'

    def parse(self, draft: Draft, *children: Any) -> None:
        for level in ("grid", "block", "cluster"):
            draft.types.update(_size_fields(level, [children[0] or ir.INDEX] * 3))

    def print(self, printer: Printer, op: LaunchFunc) -> str:
        return "" if op.grid_size_x.type is ir.INDEX else f": {printer.spell(op.grid_size_x.type)}"


class _KernelOperands(Directive):
    """`args(%a : f32, %b : i1)`."""

    rule = """
        "args" "(" items{kernel_operand} ")"
        kernel_operand: VALUE ":" TYPE
    """
    optional = True

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["kernel_operands"] = [name for name, _ in children[0]]
        draft.types["kernel_operands"] = [type for _, type in children[0]]

    def print(self, printer: Printer, op: LaunchFunc) -> str:
        texts = [printer.typed_values([operand]) for operand in op.kernel_operands]
        return f"args({', '.join(texts)})" if texts else ""


class LaunchFunc(LaunchLike, name="gpu.launch_func"):
    """Launches `kernel`, which is `@module::@function`. `async_object` is a stream or the like to run it on."""

    kernel = Property(kinds.Attr("a symbol reference", ir.SymbolRefAttr))
    kernel_operands = Operands()
    async_object = OptionalOperand()
    _size_type = _SizeType()
    _operands = _KernelOperands()
    format = """$_async (`<` $async_object^ `:` type($async_object) `>`)? $kernel
        (`clusters` `in` ` ` `(` $cluster_size_x^ `,` $cluster_size_y `,` $cluster_size_z `)`)?
        `blocks` `in` ` ` `(` $grid_size_x `,` $grid_size_y `,` $grid_size_z `)`
        `threads` `in` ` ` `(` $block_size_x `,` $block_size_y `,` $block_size_z `)` $_size_type
        (`dynamic_shared_memory_size` $dynamic_shared_memory_size^)? $_operands attr-dict"""

    @staticmethod
    def of(
        kernel: ir.SymbolRefAttr,
        grid_size: Sequence[ir.Value],
        block_size: Sequence[ir.Value],
        kernel_operands: Sequence[ir.Value],
        **fields: Any,
    ) -> LaunchFunc:
        sizes = _size_fields("grid", grid_size) | _size_fields("block", block_size)
        return LaunchFunc(kernel=kernel, kernel_operands=kernel_operands, **sizes, **fields)

    def verify(self) -> None:
        super().verify()
        module = self.enclosing(builtin.Module)
        if module is not None and module.attributes.get(CONTAINER_MODULE) is not ir.UNIT:
            raise self.error(f"needs the module around it to have the attribute '{CONTAINER_MODULE}'")

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        module = self.enclosing(builtin.Module)
        if module is None:
            return
        container = symbols.lookup(module, self.kernel.root)
        if container is not None and container.name == "gpu.binary":
            return
        if not isinstance(container, Module):
            raise self.error(
                f"refers to @{self.kernel.root}, which is {'not a gpu.module' if container else 'not defined'}"
            )
        function = symbols.lookup(module, self.kernel)
        if not isinstance(function, ir.FunctionLike):
            raise self.error(f"refers to {self.kernel}, which is {'not a function' if function else 'not defined'}")
        if "gpu.kernel" not in function.properties | function.attributes:
            raise self.error(f"refers to {self.kernel}, which is not marked as a kernel")
        # A function of another dialect has been lowered, and its signature with it.
        types = tuple(operand.type for operand in self.kernel_operands)
        if isinstance(function, Func) and types != function.signature.inputs:
            raise self.error(f"passes {listed(types)}, but {self.kernel} takes {listed(function.signature.inputs)}")
