"""Ordering the work that the host gives to a device."""

from __future__ import annotations

from typing import Any

from pyopt.dialects.gpu.attributes import ASYNC_TOKEN, AsyncTokenType
from pyopt.ir import Op, Operands, OptionalResult
from pyopt.syntax import Directive, Draft, Printer


class _Dependencies(Directive):
    """`async [%a, %b]`, or either part, or neither."""

    rule = """
        word{"async"} [async_dependencies]
        | async_dependencies
        async_dependencies: "[" items{VALUE} "]"
    """
    optional = True

    def parse(self, draft: Draft, *children: Any) -> None:
        *keyword, draft.fields["async_dependencies"] = children
        if keyword:
            if not draft.named:
                raise draft.error("is 'async', so its token needs a name")
            draft.types["async_token"] = ASYNC_TOKEN

    def print(self, printer: Printer, op: AsyncOp) -> str:
        tokens = [f"[{printer.values(op.async_dependencies)}]"] if op.async_dependencies else []
        return " ".join(tokens if op.async_token is None else ["async", *tokens])

    def is_present(self, op: AsyncOp) -> bool:
        return op.async_token is not None or bool(op.async_dependencies)


class AsyncOp(Op):
    """Starts once `async_dependencies` are complete. The host waits for it, unless it gives an `async_token`."""

    async_dependencies = Operands(ASYNC_TOKEN)
    async_token: OptionalResult[AsyncTokenType]
    _async = _Dependencies()


class Wait(AsyncOp, name="gpu.wait"):
    async_token = OptionalResult(ASYNC_TOKEN)
    format = "$_async attr-dict"
