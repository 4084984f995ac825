"""Convolutions and reductions over windows, each as padding and one `linalg.generic`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pyopt.dialects.common.windows import Convolution, Window
from pyopt.ir import AffineExpr, MixedIndex, Type, Value
from pyopt.lowering.frontends.common.combining import Combiner, accumulating
from pyopt.lowering.frontends.common.functions import multiply_add
from pyopt.lowering.frontends.common.numbers import convert, number
from pyopt.rewrite.emit.arithmetic import maximum, quotient, sizes_of
from pyopt.rewrite.emit.structured import Access, dims, generic, reverse
from pyopt.rewrite.emit.tensors import Indices, Tensor, empty, filled, pad, reshape, spread_size


def padded(source: Tensor, scalar: Value, windows: Sequence[Window]) -> Tensor:
    low, high = [each.low for each in windows], [each.high for each in windows]
    return pad(source, scalar, low, high, [each.base_dilation for each in windows])


def _positions(padded_size: MixedIndex, size: MixedIndex, window: Window) -> MixedIndex:
    return quotient(maximum(padded_size - spread_size(size, window.dilation) + window.stride, 0), window.stride)


def reduce_windows(
    combine: Combiner, inputs: Sequence[Tensor], inits: Sequence[Value], sizes: Sequence[int], windows: Sequence[Window]
) -> Sequence[Tensor]:
    """The initial values are the padding too. As in linalg's poolings, an unread operand gives the sizes."""
    inputs = [
        padded(input, convert(init, input.type.element), windows) for input, init in zip(inputs, inits, strict=True)
    ]
    counts = list(map(_positions, sizes_of(inputs[0]), sizes, windows))
    wide = [dim for dim, size in enumerate(sizes) if size > 1 or windows[dim].stride > 1]
    loops = dims(len(sizes) + len(wide))
    outer, within = loops[: len(sizes)], dict(zip(wide, loops[len(sizes) :], strict=True))
    subscripts = [
        loop * each.stride + within.get(dim, 0) * each.dilation
        for dim, (loop, each) in enumerate(zip(outer, windows, strict=True))
    ]
    extent = empty([sizes[dim] for dim in wide], inits[0].type), list(within.values())
    ins = [*((input, subscripts) for input in inputs), *([extent] if wide else [])]
    return generic(accumulating(combine, len(inits)), ins, [(filled(counts, init), outer) for init in inits])


def convolve(input: Tensor, kernel: Tensor, convolution: Convolution, element: Type) -> Tensor:
    """In the operands' own layouts. Groups are one more loop, over a dimension that is split off for it."""
    layouts, windows = convolution.layouts, dict(zip(convolution.spatial_labels, convolution.windows, strict=True))
    input = padded(input, number(0, input.type.element), [windows.get(label, Window()) for label in layouts[0]])
    kernel = reverse(kernel, [layouts[1].index(label) for label, window in windows.items() if window.reverses])
    extents, sizes = (
        dict(zip(layout, sizes_of(each), strict=True)) for layout, each in zip(layouts, (input, kernel), strict=False)
    )
    counts = {label: _positions(extents[label], sizes[label], window) for label, window in windows.items()}
    counts |= {"b": quotient(extents["b"], convolution.batch_groups), "f": sizes["o"]}
    shape, groups = [counts[label] for label in layouts[2]], max(convolution.feature_groups, convolution.batch_groups)

    # The loops are those of the result with its groups, and then those of a sum, as they lie in the kernel.
    kept = [*layouts[2].replace("f", "gf" if groups > 1 else "f")]
    names = [*kept, *(f"k{label}" for label in layouts[1] if label != "o")]
    loop = dict(zip(names, dims(len(names)), strict=True))
    read = {label: loop[label] * each.stride + loop[f"k{label}"] * each.dilation for label, each in windows.items()}
    read |= {"b": loop["b"], "f": loop["ki"]}
    weighed = {label: loop.get(f"k{label}", loop["f"]) for label in layouts[1]}

    def grouped(sizes: Indices, layout: str, label: str) -> list[MixedIndex]:
        at = layout.index(label)
        return [*sizes[:at], groups, quotient(sizes[at], groups), *sizes[at + 1 :]] if groups > 1 else list(sizes)

    def access(source: Tensor, layout: str, label: str, subscripts: Mapping[str, AffineExpr]) -> Access:
        row = [subscripts[each] for each in layout]
        if groups > 1:
            row.insert(layout.index(label), loop["g"])
        return reshape(source, grouped(sizes_of(source), layout, label)), row

    ins = [
        access(input, layouts[0], "b" if convolution.batch_groups > 1 else "f", read),
        access(kernel, layouts[1], "o", weighed),
    ]
    zeros = filled(grouped(shape, layouts[2], "f"), number(0, element))
    if 0 in sizes.values():
        return reshape(zeros, shape)
    return reshape(generic(multiply_add, ins, [(zeros, dims(len(kept)))])[0], shape)
