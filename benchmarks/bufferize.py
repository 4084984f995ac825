"""A whole process that bufferizes. The shapes are those on which an all-pairs analysis takes cubic time or worse."""

from benchmarks.measuring import figure, measure
from benchmarks.peers import MLIR_OPT, ONE_SHOT
from benchmarks.racing import race
from benchmarks.revisions import pyopt_command


def chain(type, arguments, steps, step, start=""):
    """A function that threads `%t0` through `steps` steps, each of which defines the next."""
    body = "\n".join(step(k, f"%t{k}", f"%t{k + 1}") for k in range(steps))
    return f"func.func @main({arguments}) -> {type} {{\n{start}\n{body}\nreturn %t{steps} : {type}\n}}"


def inserts(ops, t="tensor<64xf32>"):
    def step(k, old, new):
        return f"%v{k} = tensor.extract {old}[%j] : {t}\n{new} = tensor.insert %v{k} into {old}[%i] : {t}"

    return chain(t, f"%t0: {t}, %i: index, %j: index", ops // 2, step)


def concat(ops, column="tensor<7xf32>"):
    def step(k, old, new):
        return f"{new} = tensor.insert_slice %x into {old}[0, {k}] [7, 1] [1, 1] : {column} into {t}"

    t = f"tensor<7x{ops}xf32>"
    return chain(t, f"%x: {column}", ops, step, f"%t0 = tensor.empty() : {t}")


def tiles(ops, tile="tensor<4xf32>"):
    def step(k, old, new):
        return f"""%s{k} = tensor.extract_slice {old}[{4 * k}] [4] [1] : {t} to {tile}
            %u{k} = linalg.add ins(%s{k}, %x : {tile}, {tile}) outs(%s{k} : {tile}) -> {tile}
            {new} = tensor.insert_slice %u{k} into {old}[{4 * k}] [4] [1] : {tile} into {t}"""

    t = f"tensor<{4 * ops}xf32>"
    return chain(t, f"%t0: {t}, %x: {tile}", ops // 3, step)


def shared_empty(ops, t="tensor<8x8xf32>"):
    def step(k, old, new):
        return f"{new} = linalg.add ins({old}, %t{max(k - 2, 0)} : {t}, {t}) outs(%e : {t}) -> {t}"

    return chain(t, f"%t0: {t}", ops, step, f"%e = tensor.empty() : {t}")


def loops(ops, t="tensor<64xf32>"):
    def step(k, old, new):
        return f"""{new} = scf.for %i = %low to %high step %step iter_args(%a = {old}) -> {t} {{
            %b = tensor.insert %v into %a[%i] : {t}
            scf.yield %b : {t} }}"""

    return chain(t, f"%t0: {t}, %v: f32, %low: index, %high: index, %step: index", ops // 3, step)


SHAPES = (inserts, concat, tiles, shared_empty, loops)


def races():
    for shape in SHAPES:
        cells = race(shape(2_000), [ONE_SHOT], {"mlir-opt": [*MLIR_OPT, ONE_SHOT]})
        yield {"Program": f"`{shape.__name__}`, 2,000 ops", **cells}


def growth():
    def tenfold(flag, shape, ops):
        command = [*pyopt_command(), flag]
        small, large = measure(command, shape(ops), repeats=2), measure(command, shape(10 * ops))
        return f"{large.seconds / small.seconds:.1f}, {large.bytes / small.bytes:.1f}"

    sizes = {ONE_SHOT: 5_000, "--bufferize-pipeline": 2_000, "--lower-to-llvm-pipeline": 2_000}
    for shape in SHAPES:
        cells = {f"`{flag.partition('=')[0]}`": tenfold(flag, shape, ops) for flag, ops in sizes.items()}
        yield {"Shape": f"`{shape.__name__}`", **cells}


def huge(ops=400_000):
    cost = measure([*pyopt_command(), ONE_SHOT], shared_empty(ops))
    time, peak = figure(cost.seconds, " s"), figure(cost.bytes / 2**30, " GiB")
    yield {"Program": f"`shared_empty`, {ops:,} ops", "Time": time, "Peak": peak}
