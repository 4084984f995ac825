"""The ops with which the host manages a device's memory."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects.common.shaped import DynamicallySized, verify_alike, verify_layout_symbols
from pyopt.dialects.gpu.asynchronous import AsyncOp
from pyopt.dialects.gpu.attributes import ASYNC_TOKEN
from pyopt.ir import Effect, Flag, Op, Operand, Operands, OptionalResult, Result
from pyopt.ir.constraints import Index, RankedMemRef, instance_of


class Alloc(AsyncOp, DynamicallySized, name="gpu.alloc"):
    """A buffer on the device, which the host too can use if it is `host_shared`."""

    dynamic_sizes = Operands(Index)
    symbol_operands = Operands(Index)
    host_shared = Flag(key="hostShared")
    memref = Result(RankedMemRef, effects=[Effect.ALLOCATE], hint="memref")
    async_token = OptionalResult(ASYNC_TOKEN, hint="asyncToken")
    format = """$_async (` ` `host_shared` $host_shared^)? ` ` `(` $dynamic_sizes `)` (`` `[` $symbol_operands^ `]`)?
        attr-dict `:` type($memref)"""

    def verify(self) -> None:
        super().verify()
        verify_layout_symbols(self, self.symbol_operands, self.memref.type)


class Dealloc(AsyncOp, name="gpu.dealloc"):
    memref = Operand(RankedMemRef, effects=[Effect.FREE])
    async_token = OptionalResult(ASYNC_TOKEN)
    format = "$_async $memref attr-dict `:` type($memref)"


class Memcpy(AsyncOp, name="gpu.memcpy"):
    dst = Operand(RankedMemRef, effects=[Effect.WRITE])
    src = Operand(RankedMemRef, effects=[Effect.READ])
    async_token = OptionalResult(ASYNC_TOKEN)
    format = "$_async $dst `,` $src `:` type($dst) `,` type($src) attr-dict"

    def verify(self) -> None:
        verify_alike(self, self.dst.type, self.src.type)


class Memset(AsyncOp, name="gpu.memset"):
    dst = Operand(RankedMemRef, effects=[Effect.WRITE])
    value = Operand(like=lambda op: op.dst.type.element)
    async_token = OptionalResult(ASYNC_TOKEN)
    format = "$_async $dst `,` $value `:` type($dst) `,` type($value) attr-dict"


class _Registration(Op):
    value = Operand(instance_of("an unranked memref", ir.UnrankedMemRefType))
    format = "$value attr-dict `:` type($value)"


class HostRegister(_Registration, name="gpu.host_register"):
    """Lets the device use a buffer of the host."""


class HostUnregister(_Registration, name="gpu.host_unregister"):
    """Undoes `HostRegister`."""
