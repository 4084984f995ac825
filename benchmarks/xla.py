"""`compile_jax` beside `jax.jit`, on one core. Both take the weights as arguments in each call."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks import peers
from benchmarks.measuring import figure, least_in_turns, times
from pyopt.frontends import compile_jax

ROUNDS = 40


def races():
    """XLA starts a thread for each core that it may use, so the race has a process that may use only one."""
    if peers.has("jax"):
        with ProcessPoolExecutor(
            1, get_context("spawn"), os.sched_setaffinity, (0, {max(os.sched_getaffinity(0))})
        ) as pool:
            yield from pool.submit(_races).result()


def _races():
    from benchmarks.jax_programs import PROGRAMS

    return [_race(program.__name__, *program()) for program in PROGRAMS]


def _race(name, function, inputs):
    import jax

    compiled = compile_jax(function, *inputs, threads=1), jax.jit(function)
    calls = [lambda each=each: jax.block_until_ready(each(*inputs)) for each in compiled]
    for got, wanted in zip(*(jax.tree.leaves(call()) for call in calls), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-4 * abs(wanted).max(), equal_nan=False, err_msg=name)
    ours, theirs = least_in_turns(calls, ROUNDS)
    return {"Program": f"`{name}`", "pyopt": figure(ours * 1e3, " ms"), "XLA": times(theirs / ours)}
