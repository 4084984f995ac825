"""`pyopt-run`: run a function of a program, at any level."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any, TypeVar

import click

from pyopt import ir
from pyopt.cli.command import Command, Flag, common_options, run_as_process
from pyopt.cli.streams import read_input
from pyopt.ir.diagnostics import counted
from pyopt.syntax import parse_type
from pyopt.syntax.files import parse_source

T = TypeVar("T")

_UNITS = {"": 0, "k": 10, "m": 20, "g": 30}
_INTERPRETER_FLAGS = ("check_leaks", "stats", "max_steps", "max_memory")


def _size(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,20}) ?(?:([kmg])i?)?b?", text.lower())):
        raise click.BadParameter(f"'{text}' is not a size such as 4096, 64K, 512M or 2G")
    return int(match[1]) << _UNITS[match[2] or ""]


def _signature(_: click.Context, __: click.Parameter, text: str | None) -> ir.FunctionType | None:
    try:
        type = None if text is None else parse_type(text)
    except ir.Error as error:
        raise click.BadParameter(error.message) from None
    if type is not None and not isinstance(type, ir.FunctionType):
        raise click.BadParameter(f"{type} is not a function type such as '(tensor<4xf32>) -> f32'")
    return type


_COUNT = click.IntRange(min=1)
_Call = partial(Flag, section="The call")
_Check = partial(Flag, section="The interpreter")
_Engine = partial(Flag, section="Engines")

_FLAGS: list[click.Parameter] = [
    _Call("-e", "--entry", metavar="NAME", help="The function to run. By default main, or the only public one."),
    _Call("--inputs", metavar="FILE.npz", help="Read the arguments arg0, arg1, ... from here."),
    _Call("--input", "given", metavar="VALUE", multiple=True, help="One argument: 3, [[1,2],[3,4]] or x.npy."),
    _Call("--random-inputs", is_flag=True, help="Make up the arguments that are not given."),
    _Call("--seed", metavar="N", type=click.IntRange(min=0), default=0, help="The seed for --random-inputs."),
    _Call("--signature", metavar="TYPE", callback=_signature, help="The type that the function had before lowering."),
    _Call("-o", "--outputs", metavar="FILE.npz", help="Write result0, result1, ... here, and do not print them."),
    _Check("--check-leaks", is_flag=True, help="Make a leak an error, not a warning."),
    _Check("--stats", is_flag=True, help="Report allocations, copies, bytes copied and peak bytes."),
    _Check("--max-steps", metavar="N", type=_COUNT, help="Stop after this many ops. By default a billion."),
    _Check("--max-memory", metavar="SIZE", callback=_size, help="Stop if buffers take more than this: 64K, 512M, 2G."),
    _Engine("--engine", type=click.Choice(["interp", "native", "cuda"]), default="interp", help="What runs the code."),
    _Engine("--threads", metavar="N", type=_COUNT, help="The most threads for native code. By default, all cores."),
    _Engine("--benchmark", metavar="N", type=_COUNT, help="Call the function N times, and report the timings."),
    Flag("--allow-unregistered-dialect", is_flag=True, help="Keep unknown ops; running one is an error."),
]


@click.command("pyopt-run", cls=Command, params=_FLAGS)
@common_options
def command(input_path: str, **flags: Any) -> int:
    """Run a function of an MLIR program, and print its results."""
    from pyopt.cli.arrays import gather_arguments, print_results, save_results
    from pyopt.interpreter.calling import entry_function, signature_of

    for name in _INTERPRETER_FLAGS:
        if flags["engine"] != "interp" and flags[name] not in (None, False):
            raise click.UsageError(f"--{name.replace('_', '-')} needs --engine interp")
    module = parse_source(read_input(input_path), allow_unregistered=flags["allow_unregistered_dialect"])
    function = entry_function(module, flags["entry"])
    signature = signature_of(function, flags["signature"])
    seed = flags["seed"] if flags["random_inputs"] else None
    arguments = gather_arguments(function, signature, flags["inputs"], flags["given"], seed)
    engine = {"interp": _interpret, "native": _run_native, "cuda": _run_cuda}[flags["engine"]]
    results = engine(module, arguments, flags)
    if flags["outputs"]:
        save_results(results, flags["outputs"])
    else:
        print_results(results, signature.results)
    return 0


def _interpret(module: ir.Op, arguments: Sequence[Any], flags: dict[str, Any]) -> Sequence[Any]:
    from pyopt.interpreter import execute

    options = {
        name: flags[name] for name in ("entry", "signature", "max_steps", "max_memory") if flags[name] is not None
    }
    try:
        outcome = _timed(lambda: execute(module, arguments, stream=sys.stdout, **options), flags["benchmark"])
    finally:
        sys.stdout.flush()  # what the program printed comes before what is said about it
    if flags["stats"]:
        for name, figure in vars(outcome.statistics).items():
            print(f"{name.replace('_', ' ')}: {figure}", file=sys.stderr)
    outcome.report_leaks(as_error=flags["check_leaks"])
    return outcome.results


def _run_native(module: ir.Op, arguments: Sequence[Any], flags: dict[str, Any]) -> Sequence[Any]:
    from pyopt import backends

    compiled = backends.compile(module, entry=flags["entry"], signature=flags["signature"], threads=flags["threads"])
    results = _timed(lambda: compiled(*arguments), flags["benchmark"])
    return results if isinstance(results, tuple) else [] if results is None else [results]


def _run_cuda(module: ir.Op, arguments: Sequence[Any], flags: dict[str, Any]) -> Sequence[Any]:
    from pyopt.backends import cuda

    with cuda.load(module, entry=flags["entry"], signature=flags["signature"], stream=sys.stdout) as run:
        return _timed(lambda: run(arguments), flags["benchmark"]).results


def _timed(call: Callable[[], T], repeats: int | None) -> T:
    times = []
    for _ in range(repeats or 1):
        start = time.perf_counter()
        result = call()
        times.append(1e3 * (time.perf_counter() - start))
    if repeats:
        figures = f"least {min(times):.3f} ms, median {median(times):.3f} ms, most {max(times):.3f} ms"
        print(f"{counted(repeats, 'call')}: {figures}", file=sys.stderr)
    return result


def main() -> None:
    run_as_process(command)
