"""`pyopt-run`: run a function of a program, at any level."""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import median
from typing import TYPE_CHECKING, Any, TypeVar

import click

from pyopt import ir
from pyopt.cli import runner_flags
from pyopt.cli.command import Command, run_as_process
from pyopt.cli.flags import COMMON_PARAMETERS, CommandFlag
from pyopt.cli.overwriting import File, check_outputs
from pyopt.ir.diagnostics import counted
from pyopt.streams import read_input
from pyopt.syntax import parse_type
from pyopt.syntax.parsing.files import parse_source

if TYPE_CHECKING:
    from pyopt.backends.native.profiles import Profile

T = TypeVar("T")

_UNITS = {"": 0, "k": 10, "m": 20, "g": 30}
_ENGINE_FLAGS = {
    "interp": ("check_leaks", "stats", "max_steps", "max_memory"),
    "native": ("threads", "unchecked", "profile", "report"),
}


def _read_size(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,20}) ?(?:([kmg])i?)?b?", text.lower())):
        raise click.BadParameter(f"'{text}' is not a size such as 4096, 64K, 512M or 2G")
    return int(match[1]) << _UNITS[match[2] or ""]


def _read_signature(_: click.Context, __: click.Parameter, text: str | None) -> ir.FunctionType | None:
    try:
        type = None if text is None else parse_type(text)
    except ir.Error as error:
        raise click.BadParameter(error.message) from None
    if type is not None and not isinstance(type, ir.FunctionType):
        raise click.BadParameter(f"{type} is not a function type such as '(tensor<4xf32>) -> f32'")
    return type


_COUNT = click.IntRange(min=1)
_call = partial(CommandFlag, section="The call")
_interpreter = partial(CommandFlag, section="The interpreter")
_engine = partial(CommandFlag, section="Engines")

_PARAMETERS = (
    _call("-e", "--entry", metavar="NAME", help="The function to run. By default main, or the only public one."),
    _call(
        "--inputs", metavar="FILE", help="Read arguments from an .npz (arg0, arg1, ...) or by name from .safetensors."
    ),
    _call("--input", "values", metavar="VALUE", multiple=True, help="One argument: 3, [[1,2],[3,4]] or x.npy."),
    _call("--random-inputs", is_flag=True, help="Make up the arguments that are not given."),
    _call("--seed", metavar="N", type=click.IntRange(min=0), help="The seed for --random-inputs. By default 0."),
    _call("--signature", metavar="TYPE", callback=_read_signature, help="The function's type before it was lowered."),
    _call("-o", "--outputs", metavar="FILE.npz", help="Write result0, result1, ... here, and do not print them."),
    _interpreter("--check-leaks", is_flag=True, help="Make a leak an error, not a warning."),
    _interpreter("--stats", is_flag=True, help="Report allocations, copies, bytes copied and peak bytes."),
    _interpreter("--max-steps", metavar="N", type=_COUNT, help="Stop after this many ops. By default a billion."),
    _interpreter("--max-memory", metavar="SIZE", callback=_read_size, help="The most for live data: 64K, 512M, 2G."),
    _engine("--engine", type=click.Choice(["interp", "native", "cuda"]), help="What runs the code; by default interp."),
    _engine("--threads", metavar="N", type=_COUNT, help="The most threads for native code. By default, all cores."),
    _engine("--unchecked", is_flag=True, help="Leave out native code's checks of shapes, indices and divisors."),
    _engine("--benchmark", metavar="N", type=_COUNT, help="Call the function N times, and report the timings."),
    _engine("--profile", is_flag=True, help="Report the time that each op takes as native code."),
    _engine("--report", metavar="FILE.html", help="Write that profile on a page, beside the program's memory."),
    *runner_flags.RUNNER_PARAMETERS,
    *COMMON_PARAMETERS,
)


@click.command("pyopt-run", cls=Command, params=[*_PARAMETERS])
def command(input_path: str, **given: Any) -> None:
    """Run a function of an MLIR program, and print its results."""
    from pyopt.cli.arrays import gather_arguments, print_results, read_stored, save_results
    from pyopt.runtime.calling import entry_function, signature_of

    libraries, is_runner = runner_flags.foreign_libraries(given), runner_flags.is_runner(given)
    given["engine"] = given["engine"] or ("native" if libraries or given["profile"] or given["report"] else "interp")
    if libraries and given["engine"] != "native":
        raise click.UsageError(f"the library '{libraries[0]}' needs --engine native")
    for needed, names in _ENGINE_FLAGS.items():
        for name in names:
            if given["engine"] != needed and given[name] is not None and given[name] is not False:
                raise click.UsageError(f"--{name.replace('_', '-')} needs --engine {needed}")
    if given["seed"] is not None and not given["random_inputs"]:
        raise click.UsageError("--seed needs --random-inputs")
    inputs = [File("--input", value, "an argument") for value in given["values"] if value.endswith(".npy")]
    inputs.append(File("--inputs", given["inputs"], "arguments"))
    check_outputs(
        input_path,
        inputs,
        [File("--outputs", given["outputs"], "results"), File("--report", given["report"], "a page of HTML")],
    )
    module = parse_source(source := read_input(input_path), allow_unregistered=given["allow_unregistered_dialect"])
    function = entry_function(module, given["entry"])
    signature = signature_of(function, given["signature"])
    if is_runner:
        runner_flags.check_results(function, signature, given)
        runner_flags.load_libraries(libraries)
    seed = (given["seed"] or 0) if given["random_inputs"] else None
    stored = read_stored(given["inputs"], function, signature)
    arguments = gather_arguments(function, signature, stored, given["values"], seed)
    given |= {"source": source, "weights": stored.arrays if stored.are_weights else {}}
    engine = {"interp": _interpret, "native": _run_native, "cuda": _run_cuda}[given["engine"]]
    results = engine(module, arguments, given)
    if given["outputs"]:
        save_results(results, given["outputs"])
    elif is_runner:
        runner_flags.print_as_runner(results, signature)
    else:
        print_results(results, signature.results)


def _interpret(module: ir.Op, arguments: Sequence[Any], given: Mapping[str, Any]) -> Sequence[Any]:
    from pyopt.interpreter import execute

    names = ("entry", "signature", "max_steps", "max_memory")
    options = {name: given[name] for name in names if given[name] is not None}
    try:
        outcome = _timed(lambda: execute(module, arguments, stream=sys.stdout, **options), given["benchmark"])
    finally:
        sys.stdout.flush()  # what the program printed comes before what is said about it
    if given["stats"]:
        for name, figure in vars(outcome.statistics).items():
            print(f"{name.replace('_', ' ')}: {figure}", file=sys.stderr)
    if given["check_leaks"] or not runner_flags.is_runner(given):
        outcome.report_leaks(as_error=given["check_leaks"])
    return outcome.results


def _run_native(module: ir.Op, arguments: Sequence[Any], given: Mapping[str, Any]) -> Sequence[Any]:
    from pyopt import backends

    options = {name: given[name] for name in ("entry", "signature", "threads")}
    compiled = backends.compile(module, **options, checked=not given["unchecked"], constants=given["weights"])
    arguments = [each for at, each in enumerate(arguments) if at not in given["weights"]]
    if given["profile"] or given["report"]:
        _report_times(compiled.profile(*arguments), module, given)
    results = _timed(lambda: compiled(*arguments), given["benchmark"])
    if results is None:
        return []
    return results if isinstance(results, tuple) else [results]


def _report_times(times: Profile, module: ir.Op, given: Mapping[str, Any]) -> None:
    from pyopt.cli.watching import reporting
    from pyopt.manager import PassManager

    if given["profile"]:
        print(times, file=sys.stderr)
    if given["report"]:
        manager = PassManager.parse("bufferize-pipeline{split-at-peak=false}")
        with reporting(given["source"], copy := module.clone(), manager, given["report"], times):
            manager.run(copy)


def _run_cuda(module: ir.Op, arguments: Sequence[Any], given: Mapping[str, Any]) -> Sequence[Any]:
    from pyopt.backends import cuda

    with cuda.load(module, entry=given["entry"], signature=given["signature"], stream=sys.stdout) as run:
        return _timed(lambda: run(arguments), given["benchmark"]).results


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
