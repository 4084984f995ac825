"""Compares two programs, of any levels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pyopt import ir
from pyopt.checking.behaviour import Behaviour, Options, public_functions
from pyopt.checking.coverage import only_unreached_change
from pyopt.checking.findings import MismatchError, UncheckedError, saving_reproducer
from pyopt.checking.summary import CheckSummary
from pyopt.runtime.calling import entry_function, signature_of
from pyopt.runtime.refusals import restated

_FREES = ("memref.dealloc", "bufferization.dealloc", "bufferization.dealloc_tensor")
_SECONDS = 0.75


def check_against(module: ir.Op, other: ir.Op, **options: Any) -> CheckSummary:
    """Run both on the same arguments, and raise `MismatchError` or `UncheckedError` unless they agree.

    The keywords are those of `Options`. A leak in `other` counts if it has been through deallocation, or if `module`
    is on buffers and leaks none.
    """
    with saving_reproducer(), Pair(module, other, Options(**options)).reporting() as pair:
        return pair.check()


class Pair:
    def __init__(self, module: ir.Op, other: ir.Op, options: Options) -> None:
        self.module, self.other, self.options = module, other, options

    @contextmanager
    def reporting(self) -> Iterator[Pair]:
        """Observes the first program. Within the block, errors get their wording and their reproducer."""
        try:
            functions, self.names, signatures = public_functions(self.module, self.options), {}, {}
            for function in functions:
                with suppress(*([ir.Error] if len(functions) > 1 else [])):  # the comparison says what is missing
                    name = function.sym_name
                    counterpart = _counterpart(self.other, name, self.options.entry if len(functions) == 1 else name)
                    self.names[name], signatures[name] = counterpart.sym_name, _higher(function, counterpart)
            self.before = Behaviour.observe(self.module, self.options, _SECONDS, signatures, self.other)
            yield self
        except MismatchError as error:
            error.message = f"the other program behaves differently: {error.message}"
            error.reproducer = self.before.reproducer(error, other=self.other)
            raise
        except ir.Error as error:
            raise restated(UncheckedError, error, "could not compare the programs: ") from None

    def compare(self, before: Behaviour) -> Behaviour:
        after = before.compare(self.other, names=self.names)
        if (leak := after.leak()) and self.counts_leaks(before):
            raise leak
        return after

    def counts_leaks(self, before: Behaviour) -> bool:
        return before.frees_everything or (_has_frees(self.other) and not _has_frees(self.module))

    def check(self) -> CheckSummary:
        before, after = self.before, self.compare(self.before)
        if after.gap:
            raise after.gap
        if change := only_unreached_change(
            before.subject.running, before.visited, after.subject.running, after.visited
        ):
            raise UncheckedError("they differ only in code that no input has reached; give inputs", change.location)
        return CheckSummary.of(before, after)


def shared_signature(module: ir.Op, other: ir.Op, entry: str | None) -> ir.FunctionType:
    function = entry_function(module, entry)
    return _higher(function, _counterpart(other, function.sym_name, entry))


def _higher(*functions: ir.FunctionLike) -> ir.FunctionType:
    """Returns the signature at the higher level, since only it tells how to call both."""
    return max(map(signature_of, functions), key=_level)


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
