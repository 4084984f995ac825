"""Transfers, loads and stores, against a definition that goes lane by lane."""

import numpy as np
import pytest

from tests.interpreter.support import assert_faults, evaluate, main

SHAPE = (3, 4, 2)
BASE = np.arange(24).reshape(SHAPE)


def shaped(kind, sizes, element):
    return f"{kind}<{''.join(f'{size}x' for size in sizes)}{element}>"


class Transfer:
    """A random transfer, and for each of its lanes that takes part, the element of the base."""

    def __init__(self, seed, broadcasts):
        random = np.random.default_rng(seed)
        dims = random.permutation(3)[: random.integers(1, 4)].tolist()
        if broadcasts and random.integers(2):
            dims.insert(random.integers(len(dims) + 1), None)
        self.sizes = tuple(random.integers(1, 5, len(dims)).tolist())
        self.start = [int(random.integers(size + (dim in dims))) for dim, size in enumerate(SHAPE)]
        used = sorted(dim for dim in dims if dim is not None)
        self.mask = random.random([self.sizes[dims.index(dim)] for dim in used]) < random.choice([0.6, 1])
        self.elements = {}
        for lane in np.ndindex(self.sizes):
            steps = dict(zip(dims, lane, strict=True))
            element = tuple(first + steps.get(dim, 0) for dim, first in enumerate(self.start))
            if self.mask[tuple(steps[dim] for dim in used)] and np.less(element, SHAPE).all():
                self.elements[lane] = element
        results = ", ".join("0" if dim is None else f"d{dim}" for dim in dims)
        self.attributes = f"{{permutation_map = affine_map<(d0, d1, d2) -> ({results})>}}"
        self.indices = f"[{', '.join(f'%c{first}' for first in self.start)}]"
        self.vector, self.mask_type = shaped("vector", self.sizes, "i32"), shaped("vector", self.mask.shape, "i1")

    def masked(self, head, tail, result, by_region):
        if not by_region:
            return f"{head}, %m {self.attributes} : {tail}"
        return f"vector.mask %m {{ {head} {self.attributes} : {tail} }} : {self.mask_type}" + f" -> {result}" * bool(
            result
        )


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_read(kind, seed):
    transfer, base = Transfer(seed, broadcasts=True), shaped(kind, SHAPE, "i32")
    vector = transfer.vector
    op = transfer.masked(f"vector.transfer_read %b{transfer.indices}, %pad", f"{base}, {vector}", vector, seed % 2)
    text = main(f"%r = {op} return %r : {vector}", f"%b: {base}, %pad: i32, %m: {transfer.mask_type}", vector)
    expected = np.full(transfer.sizes, -1)
    for lane, element in transfer.elements.items():
        expected[lane] = BASE[element]
    np.testing.assert_array_equal(evaluate(text, BASE, -1, transfer.mask), expected)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("kind", ["tensor", "memref"])
def test_write(kind, seed):
    transfer, base = Transfer(seed, broadcasts=False), shaped(kind, SHAPE, "i32")
    head, result = f"vector.transfer_write %v, %b{transfer.indices}", base * (kind == "tensor")
    op = transfer.masked(head, f"{transfer.vector}, {base}", result, seed % 2)
    body = f"%r = {op} return %r : {base}" if result else f"{op} return %b : {base}"
    text = main(body, f"%b: {base}, %v: {transfer.vector}, %m: {transfer.mask_type}", base)
    value, expected = -1 - np.arange(np.prod(transfer.sizes)).reshape(transfer.sizes), BASE.copy()
    for lane, element in transfer.elements.items():
        expected[element] = value[lane]
    np.testing.assert_array_equal(evaluate(text, BASE, value, transfer.mask), expected)


def test_a_passthru_fills_masked_lanes_and_padding_those_out_of_bounds():
    body = """%r = vector.mask %m, %p { vector.transfer_read %b[%c0], %one : tensor<2xf32>, vector<3xf32> }
        : vector<3xi1> -> vector<3xf32> return %r : vector<3xf32>"""
    text = main(body, "%b: tensor<2xf32>, %m: vector<3xi1>, %p: vector<3xf32>", "vector<3xf32>")
    assert evaluate(text, [5, 6], [1, 0, 1], [7, 8, 9]).tolist() == [5, 8, 1]


def test_elements_that_are_vectors():
    body = """%view = vector.type_cast %b : memref<2x2x2xf32> to memref<2xvector<2x2xf32>>
        %pad = memref.load %view[%c0] : memref<2xvector<2x2xf32>>
        %r = vector.transfer_read %view[%c1], %pad : memref<2xvector<2x2xf32>>, vector<2x2x2xf32>
        return %r : vector<2x2x2xf32>"""
    base = np.arange(8).reshape(2, 2, 2)
    np.testing.assert_array_equal(evaluate(main(body, "%b: memref<2x2x2xf32>", "vector<2x2x2xf32>"), base), base[::-1])


@pytest.mark.parametrize(
    "op",
    [
        "%r = vector.transfer_read %b[%c0, %c2], %one {in_bounds = [true]} : memref<2x3xf32>, vector<2xf32>",
        "%r = vector.transfer_read %b[%c2, %c0], %one : memref<2x3xf32>, vector<2xf32>",
        "%r = vector.load %b[%c0, %c2] : memref<2x3xf32>, vector<2xf32>",
        "vector.store %v, %b[%c0, %c2] : memref<2x3xf32>, vector<2xf32>",
        "vector.maskedstore %b[%c0, %c2], %m, %v : memref<2x3xf32>, vector<2xi1>, vector<2xf32>",
    ],
)
def test_out_of_bounds(op):
    text = main(f"{op} // here", "%b: memref<2x3xf32>, %v: vector<2xf32>, %m: vector<2xi1>")
    assert_faults(text, "out of bounds", np.zeros((2, 3)), [1, 2], [0, 1])


@pytest.mark.parametrize(
    ("words", "buffer", "op"),
    [
        ("use after free", "memref.alloc() : memref<2xf32> memref.dealloc %b", "%r = vector.load %b[%c0]"),
        ("use after free", "memref.alloc() : memref<2xf32> memref.dealloc %b", "vector.store %v, %b[%c0]"),
        ("constant", "memref.get_global @g", "vector.store %v, %b[%c0]"),
    ],
)
def test_a_row_is_checked_as_an_element_is(words, buffer, op):
    body = f"%b = {buffer} : memref<2xf32>\n{op} : memref<2xf32>, vector<2xf32> // here"
    before = 'memref.global "private" constant @g : memref<2xf32> = dense<1.0>'
    assert_faults(main(body, "%v: vector<2xf32>", before=before), words, [1, 2])


def test_only_lanes_that_take_part_can_race():
    text = main(
        """scf.forall (%i) in (2) {
          %m = vector.extract %masks[%i] : vector<4xi1> from vector<2x4xi1>
          %v = vector.maskedload %b[%c0], %m, %p : memref<4xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32> // here
          vector.maskedstore %b[%c0], %m, %p : memref<4xf32>, vector<4xi1>, vector<4xf32>
        }
        return %b : memref<4xf32>""",
        "%b: memref<4xf32>, %p: vector<4xf32>, %masks: vector<2x4xi1>",
        "memref<4xf32>",
    )
    assert evaluate(text, [0] * 4, [1, 2, 3, 4], [[1, 0, 1, 0], [0, 0, 0, 1]]).tolist() == [1, 0, 3, 4]
    assert_faults(text, "race", [0] * 4, [1, 2, 3, 4], [[1, 0, 1, 0], [0, 1, 1, 0]])
