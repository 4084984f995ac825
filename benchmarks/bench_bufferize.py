"""The CPU time and memory of a whole process that bufferizes, as programs grow, and beside mlir-opt.

    python benchmarks/bench_bufferize.py [--one-shot-bufferize=... | --bufferize-pipeline | ...]

The shapes are those on which an all-pairs analysis takes cubic time or worse.
"""

import shutil
import sys

from processes import measure

ONE_SHOT = "--one-shot-bufferize=bufferize-function-boundaries"
SMALL, LARGE, RACE = 5_000, 50_000, 2_000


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


def main(flag=ONE_SHOT):
    for shape in (inserts, concat, tiles, shared_empty, loops):
        small, large = (measure(["pyopt", flag], shape(ops)) for ops in (SMALL, LARGE))
        growth = f"{large.seconds / small.seconds:.1f} times the time, {large.bytes / small.bytes:.1f} times the memory"
        print(f"{shape.__name__}: {LARGE} ops take {large.seconds:.1f} s; against {SMALL}, {growth}")
        if flag == ONE_SHOT and shutil.which("mlir-opt-22"):
            ours = measure(["pyopt", flag], shape(RACE)).seconds
            theirs = measure(["mlir-opt-22", "--mlir-disable-threading", flag], shape(RACE), limit=round(20 * ours))
            ratio = f"{'' if theirs.finished else 'over '}{theirs.seconds / ours:.0f}"
            print(f"{shape.__name__}: on {RACE} ops, mlir-opt takes {ratio} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])
