"""The bit generator Philox-4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011)."""

from __future__ import annotations

from math import prod

from pyopt import ir
from pyopt.dialects import arith, stablehlo
from pyopt.dialects.common.inference import width_of
from pyopt.ir import Value
from pyopt.lowering.frontends.common.numbers import convert, resized, retyped, signless
from pyopt.lowering.frontends.driver import lowers
from pyopt.rewrite.emit.arithmetic import as_value, compare, constant, insert, quotient, remainder, select
from pyopt.rewrite.emit.structured import generate
from pyopt.rewrite.emit.tensors import Tensor, element_at, from_scalars, reshape


def _halves(word: Value) -> tuple[Value, Value]:
    return resized(word, 32), resized(word >> 32, 32)


def _advanced(low: Value, high: Value, steps: Value | int) -> tuple[Value, Value]:
    """A counter of 128 bits."""
    total = low + steps
    return total, high + resized(compare("ult", total, low), 64)


def _block(key: Value, low: Value, high: Value) -> list[Value]:
    (a, b), (c, d), keys = _halves(low), _halves(high), _halves(key)
    for _ in range(10):
        first, second = (
            insert(arith.MulUIExtended(word, constant(factor, ir.I32))).results
            for word, factor in ((a, 0xD2511F53), (c, 0xCD9E8D57))
        )
        a, b, c, d = second[1] ^ b ^ keys[0], second[0], first[1] ^ d ^ keys[1], first[0]
        keys = keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85
    return [a, b, c, d]


@lowers(stablehlo.RngBitGenerator)
def _generate_bits(op: stablehlo.RngBitGenerator) -> list[Tensor]:
    (length,), shape, element = op.initial_state.type.static_shape, op.output.type.static_shape, op.output.type.element
    key, low, high = (signless(element_at(op.initial_state, [at % length])) for at in range(3))
    per_block = 2 if width_of(element) > 32 else 4

    def bits(at: Value) -> Value:
        words = _block(key, *_advanced(low, high, convert(as_value(quotient(at, per_block)), ir.I64)))
        if per_block == 2:
            words = [resized(words[i], 64) | resized(words[i + 1], 64) << 32 for i in (0, 2)]
        chosen = words[0]
        for i, word in enumerate(words[1:], 1):
            chosen = select(compare("eq", remainder(at, per_block), i), word, chosen)
        return convert(chosen, element)

    state = [key, *_advanced(low, high, -(-prod(shape) // per_block))][:length]
    state = [retyped(word, op.initial_state.type.element) for word in state]
    return [from_scalars(state, [length]), reshape(generate([prod(shape)], bits), shape)]
