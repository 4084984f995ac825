"""DMA."""

import numpy as np
import pytest

from tests.interpreter.support import assert_faults, evaluate, main

FAR = np.arange(12, dtype=np.float32).reshape(3, 4)
ALIASES = "!far = memref<3x4xf32>\n!near = memref<8xf32, 2>\n!tag = memref<2xi32>"
START = "memref.dma_start %far[%c1, %c0], %near[%c0], %c4, %tag[%c0] : !far, !near, !tag"
WAIT = "memref.dma_wait %tag[%c0], %c4 : !tag"


def program(*lines, returned="%near : !near"):
    opening = (
        "%near = memref.alloc() : !near %tag = memref.alloca() : !tag linalg.fill ins(%one : f32) outs(%near : !near)"
    )
    closing = "" if "near" in returned else "memref.dealloc %near : !near"
    body = "\n".join([opening, *lines, closing, f"return {returned}"])
    return main(body, "%far: !far", returned.partition(":")[2], ALIASES)


def test_a_transfer_is_complete_after_its_wait():
    assert evaluate(program(START, WAIT), FAR).tolist() == [4, 5, 6, 7, 1, 1, 1, 1]


def test_affine_transfers():
    start = "affine.dma_start %far[%c1 + 1, 0], %near[%c1 * 3], %tag[1], %c4 : !far, !near, !tag"
    assert evaluate(program(start, "affine.dma_wait %tag[%c1], %c4 : !tag"), FAR).tolist() == [1, 1, 1, 8, 9, 10, 11, 1]


def test_strides_apply_to_the_slower_memory():
    five, wait = "%c5 = arith.constant 5 : index", "memref.dma_wait %tag[%c0], %c5 : !tag"
    gather = "memref.dma_start %far[%c0, %c1], %near[%c0], %c5, %tag[%c0], %c4, %c2 : !far, !near, !tag"
    assert evaluate(program(five, gather, wait), FAR).tolist() == [1, 2, 5, 6, 9, 1, 1, 1]
    scatter = "memref.dma_start %near[%c0], %far[%c0, %c2], %c5, %tag[%c0], %c4, %c2 : !near, !far, !tag"
    result = evaluate(program(five, scatter, wait, returned="%far : !far"), FAR)
    assert result.tolist() == [[0, 1, 1, 1], [4, 5, 1, 1], [8, 9, 1, 11]]


def test_other_bytes_stay_free_and_the_source_may_be_read():
    use = "%x = memref.load %far[%c1, %c2] : !far memref.store %x, %near[%c4] : !near"
    after = "%y = memref.load %near[%c0] : !near memref.store %y, %near[%c1] : !near"
    assert evaluate(program(START, use, WAIT, after), FAR).tolist() == [4, 4, 6, 7, 6, 1, 1, 1]


@pytest.mark.parametrize(
    "use",
    [
        "%x = memref.load %near[%c3] : !near",
        "memref.store %one, %near[%c0] : !near",
        "memref.store %one, %far[%c1, %c3] : !far",
        "%v = vector.load %near[%c2] : !near, vector<4xf32>",
        "linalg.fill ins(%one : f32) outs(%near : !near)",
        "scf.forall (%i) in (4) { %x = memref.load %near[%i] : !near }",
        "memref.dealloc %near : !near",
        START.replace("%tag[%c0]", "%tag[%c1]"),
        WAIT.replace("%tag[%c0]", "%tag[%c1]"),
        "%n = arith.constant 5 : index " + WAIT.replace("%c4", "%n"),
        WAIT.replace("%c4", "%c2") + " %x = memref.load %near[%c0] : !near",
        f"{WAIT} {WAIT}",
    ],
)
def test_misuse_of_a_transfer_in_flight(use):
    assert_faults(program(START, f"{use} // here", WAIT), "dma", FAR)


def test_a_transfer_that_is_never_waited_for():
    assert_faults(program(f"{START} // here"), "dma: this transfer is never waited for", FAR)
    assert_faults(program(f"{START} // here").replace("alloc()", "alloca()"), "never waited for", FAR)


def test_a_transfer_stays_within_its_memref():
    assert_faults(program(START.replace("%c1, %c0", "%c2, %c1") + " // here", WAIT), "out of bounds", FAR)
