"""Compares two programs, of any levels."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from pyopt import ir
from pyopt.checking.behaviour import Behaviour, Options
from pyopt.checking.findings import MismatchError, UncheckedError
from pyopt.runtime.calling import entry_function, signature_of
from pyopt.runtime.refusals import restated

_FREES = ("memref.dealloc", "bufferization.dealloc", "bufferization.dealloc_tensor")


def check_against(module: ir.Op, other: ir.Op, **options: Any) -> None:
    """Run both on the same arguments, and raise `MismatchError` or `UncheckedError` unless they agree.

    The keywords are those of `Options`. A leak in `other` counts if it has been through deallocation, or if `module`
    is on buffers and leaks none.
    """
    settings = Options(**options)
    try:
        before = Behaviour.observe(module, settings, shared_signature(module, other, settings.entry))
        after = before.compare(other, _counterpart(other, before.entry, settings.entry).sym_name)
        leak = after.leak()
        if leak and (before.frees_everything or (_has_frees(other) and not _has_frees(module))):
            raise leak
    except MismatchError as error:
        error.message = f"the other program behaves differently: {error.message}"
        error.reproducer = before.reproducer(error.arguments, other=other)
        raise error.save() from None
    except ir.Error as error:
        raise restated(UncheckedError, error, "could not compare the programs: ") from None


def shared_signature(module: ir.Op, other: ir.Op, entry: str | None) -> ir.FunctionType:
    """Returns the signature of the entry function at the higher level, since only it tells how to call both."""
    function = entry_function(module, entry)
    signatures = [signature_of(function), signature_of(_counterpart(other, function.sym_name, entry))]
    return max(signatures, key=_level)


def _counterpart(other: ir.Op, name: str, entry: str | None) -> ir.FunctionLike:
    with suppress(ir.Error):
        return entry_function(other, name)
    return entry_function(other, entry)


def _level(signature: ir.FunctionType) -> tuple[bool, ...]:
    types = signature.inputs + signature.results
    return (
        *(any(isinstance(type, kinds) for type in types) for kinds in (ir.TENSOR_TYPES, ir.MEMREF_TYPES)),
        not any(isinstance(type, ir.DialectType) for type in types),
    )


def _has_frees(module: ir.Op) -> bool:
    return any(op.name in _FREES or (isinstance(op, ir.CallLike) and str(op.target) == "@free") for op in module.walk())
