"""Checks the CUDA engine against the interpreter, and times it beside PyTorch. Both need an NVIDIA GPU."""

import sys
import time
from pathlib import Path

import click
import numpy as np

import pyopt
from benchmarks.kernels import one_op
from benchmarks.measuring import figure, times
from benchmarks.programs import LAYERS, read_model
from pyopt.backends import cuda
from pyopt.backends.cuda.driver import Driver
from pyopt.checking.comparison import is_float
from pyopt.interpreter import execute
from pyopt.lowering.gpu.devices import newest_nvidia_chip
from pyopt.manager import PassManager
from pyopt.runtime.calling import entry_function, random_arguments

HAZARDS = sorted(Path(__file__).with_name("hazards").glob("*.mlir"))
ROUNDS = 10


def programs():
    """The hazards come first, since they are small and each tries one thing."""
    return {path.stem: path.read_text() for path in HAZARDS} | {name: read_model(name) for name in LAYERS}


def _differences(wanted, found):
    """A GPU sums in its own order, so floats get a tolerance that follows the largest."""
    pairs = zip([*wanted.results, *wanted.buffers.values()], [*found.results, *found.buffers.values()], strict=True)
    for position, (old, new) in enumerate(pairs):
        if is_float(old):
            rtol, old, new = {8: 1e-9, 4: 1e-3}.get(old.itemsize, 2e-2), old.astype(float), new.astype(float)
            agrees = np.isclose(
                new, old, rtol, rtol / 10 * np.abs(old[np.isfinite(old)]).max(initial=0), equal_nan=True
            )
        else:
            agrees = old == new
        if not np.all(agrees):
            yield f"result {position} differs in {np.size(agrees) - np.count_nonzero(agrees)} elements"


def faults(name, text):
    """Lists how a run on the GPU differs from the interpreter's run of the program as it was written."""
    module = pyopt.parse(text)
    function = entry_function(module)
    arguments = random_arguments(function, function.signature)
    wanted = execute(module, arguments)
    try:
        with cuda.load(module) as run:
            found = list(_differences(wanted, run(arguments)))
    except pyopt.Error as error:
        return [str(error)]
    return found if run.kernel_seconds else [f"{name} launched no kernel"]


def pyopt_product(a, b, options):
    """Gives the product, and the least time from the launches to their end."""
    side = len(a)
    module = pyopt.parse(one_op("matmul", *(f"{side}x{side}x{element}" for element in ("f16", "f16", "f32"))))
    with Driver.opened() as driver:
        chip = newest_nvidia_chip(driver.capability)
    PassManager.parse(f"gpu-pipeline{{chip={chip} remarks=false {options}}}").run(module)
    with cuda.load(module) as run:
        seconds = []
        for _ in range(ROUNDS):
            (product,) = run([a, b]).results
            seconds.append(run.kernel_seconds)
    return product, min(seconds)


def torch_product(a, b):
    """The same for PyTorch, which sums in `f32` too, but rounds the product to `f16`."""
    import torch

    if not torch.cuda.is_available():
        raise click.ClickException("this build of PyTorch cannot use the GPU")
    a, b = (torch.from_numpy(each).cuda() for each in (a, b))
    seconds = []
    for _ in range(ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        product = torch.mm(a, b)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return product.cpu().numpy(), min(seconds)


@click.group(help=__doc__)
def main():
    try:
        with Driver.opened() as driver:
            click.echo(f"The first GPU is an sm_{driver.capability}.")
    except pyopt.Error as error:
        raise click.ClickException(error.message) from None


@main.command()
def check():
    """Run the hazards and the models on the GPU, and compare them with the interpreter."""
    verdicts = []
    for name, text in programs().items():
        click.echo(f"{name}: ", nl=False)  # so that a kernel that hangs has a name
        found = faults(name, text)
        click.echo("\n  ".join(["FAILED", *found]) if found else "ok")
        verdicts.append(not found)
    click.echo(f"{sum(verdicts)} of {len(verdicts)} programs agree with the interpreter.")
    sys.exit(not all(verdicts))


@main.command()
@click.option("--side", default=4096, type=click.IntRange(min=1), help="That of the square matrices.")
def race(side):
    """Time a product of f16 matrices beside PyTorch, after comparing the results."""
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, side, side)).astype(np.float16)
    wanted, theirs = torch_product(a, b)
    click.echo(f"PyTorch: {figure(theirs * 1e3, ' ms')}, {figure(2 * side**3 / theirs / 1e12, ' TFLOPS')}")
    for who, options in ("pyopt", ""), ("pyopt, double-buffer", "double-buffer"):
        product, ours = pyopt_product(a, b, options)
        if not np.allclose(product, wanted, rtol=0, atol=5e-3 * float(abs(wanted).max())):
            raise click.ClickException(f"the product of {who} differs from PyTorch's")
        speed = figure(2 * side**3 / ours / 1e12, " TFLOPS")
        click.echo(f"{who}: {figure(ours * 1e3, ' ms')}, {speed}, {times(ours / theirs)} PyTorch's time")


if __name__ == "__main__":
    main()
