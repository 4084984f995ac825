"""Optimizes for this machine, within this process, as the native engine needs."""

from __future__ import annotations

from functools import cache
from typing import Any

from pyopt import ir
from pyopt.backends import worker
from pyopt.backends.llvm_ir.module import write_module
from pyopt.backends.machine_code import check_for_cpu, support_for
from pyopt.backends.processors import host_processor
from pyopt.backends.tools import binding


@cache
def machine() -> Any:
    host = host_processor()
    target = binding().Target.from_triple(host.triple)
    return target.create_target_machine(host.cpu, host.features, opt=3, reloc="pic", codemodel="small")


def optimized(module: ir.Op) -> Any:
    """An llvmlite module after -O3, with the support routines that it may need."""
    context = binding().create_context()
    text = write_module(module, machine().triple, str(machine().target_data))
    check_for_cpu(module, host_processor())
    try:
        code = binding().parse_assembly(text, context)
        code.verify()
    except RuntimeError as failure:
        reason = str(failure).removeprefix("LLVM IR parsing error").strip()[:1000]
        raise ir.Error(f"LLVM cannot compile this module: {reason}", module.location) from None
    for name in support_for(module):
        code.link_in(read_support(name, context))
    worker.optimize(binding(), code, machine())
    return code


def read_support(name: str, context: Any) -> Any:
    """The llvmlite module for `support/NAME.ll`."""
    return binding().parse_assembly(worker.target_lines(machine()) + worker.read_support(name), context)
