"""Schedules written by hand beside `--cpu-pipeline`, on one thread. Results are compared first."""

from functools import partial
from pathlib import Path

import numpy as np

import pyopt
from benchmarks.kernels import PRODUCTS, ROUNDS, random_arguments, source
from benchmarks.measuring import figure, timed
from pyopt.runtime.calling import entry_function


def by_hand(edges):
    return (
        "linalg-tile{ops=linalg.matmul tile-sizes=0,16,512 interchange=2,1,0},"
        "linalg-pack-operands{ops=linalg.matmul operands=1},linalg-tile{ops=linalg.matmul tile-sizes=6},"
        f"{edges},linalg-vectorize-tiles{{ops=linalg.matmul}}"
    )


SCHEDULES = {
    "By hand, peeled": by_hand("scf-for-loop-peeling,canonicalize"),
    "By hand, padded": by_hand("linalg-pad{ops=linalg.matmul multiples=6,16}"),
    "By hand, bounds tested": by_hand("canonicalize"),
}
EXAMPLE = Path(__file__).parents[1] / "examples/transform_schedule.mlir"
SCRIPTED = "Transform dialect"
FUSED = {"Products fused": "linalg-tile-and-fuse{products tile-bytes=1048576 assume-disjoint}"}


def race(name, schedules):
    pipelines = {who: f"bufferize-pipeline,{steps},cpu-pipeline{{assume-disjoint}}" for who, steps in schedules.items()}
    return _race(f"`{name}`", pyopt.parse(source(name)), {"The pipeline": "cpu-pipeline", **pipelines})


def _race(title, module, pipelines):
    arguments = random_arguments(entry_function(module).signature)
    calls = {
        who: partial(pyopt.compile(module, pipeline=pipeline, threads=1), *arguments)
        for who, pipeline in pipelines.items()
    }
    wanted = calls["The pipeline"]()
    for who, call in calls.items():
        np.testing.assert_allclose(call(), wanted, atol=1e-4 * abs(wanted).max(), err_msg=who)
    best = np.min([[timed(call)[1] for call in calls.values()] for _ in range(ROUNDS)], axis=0)
    found = {who: figure(seconds * 1e3, " ms") for who, seconds in zip(calls, best, strict=True)}
    return {"Workload": title, **{who: found.get(who) for who in ("The pipeline", SCRIPTED, *SCHEDULES, *FUSED)}}


def race_example(m, n, k):
    """The schedule of the example, on other sizes, beside the pipeline on the same payload."""
    text = EXAMPLE.read_text("utf-8")
    for old, new in ("20x40", f"{m}x{k}"), ("40x35", f"{k}x{n}"), ("20x35", f"{m}x{n}"), ("<35", f"<{n}"):
        text = text.replace(f"{old}xf32", f"{new}xf32")
    pipelines = {"The pipeline": "cpu-pipeline", SCRIPTED: "transform-interpreter,cpu-pipeline"}
    return _race(f"`transform_schedule`, {m}x{n}x{k}", pyopt.parse(text), pipelines)


def races():
    yield from (race_example(*sizes) for sizes in [(1024, 1024, 1024), (1000, 777, 333)])
    yield from (race(name, SCHEDULES) for name in PRODUCTS)
    yield from (race(name, FUSED) for name in ("mlp3", "bert_layer"))
