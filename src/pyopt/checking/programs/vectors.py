"""Random code on vectors of integers: shuffles, reductions, products, masks, and transfers that overhang."""

from __future__ import annotations

from pyopt.checking.programs.writer import INDEX, SCALAR, NamedValue, ProgramText, Writer, declared, typed, types

_ROW, _WIDE, _TALL, _LONG = _VECTORS = ("vector<4xi32>", "vector<2x4xi32>", "vector<4x2xi32>", "vector<8xi32>")
_GRID = "memref<5x6xi32>"
_KINDS = ("add", "mul", "xor", "and", "or", "maxsi", "minui")


def vector_function(program: ProgramText) -> str:
    w = Writer(program)
    arguments = [w.fresh(type) for type in (_ROW, _WIDE, _GRID, SCALAR, "i8")]
    with w.region(arguments):
        w.line(f"%wide = arith.index_castui {arguments[-1]} : i8 to index")
        for number in (0, 1, 3, 7):
            w.line(f"%c{number} = arith.constant {number} : index")
            w.scope += [NamedValue(f"%c{number}", INDEX)] if number < 7 else []
        w.define(INDEX, "arith.remui %wide, %c7 : index")
        w.define(_TALL, f"vector.transpose {arguments[1]}, [1, 0] : {_WIDE} to {_TALL}")
        w.define(_LONG, f"vector.shape_cast {arguments[1]} : {_WIDE} to {_LONG}")
        for _ in range(1 + w.choose(2 * program.size)):
            w.one_of(
                [_compute, _lanes, _lanes, _rearrange, _rearrange, _reduce, _multiply, _transfer, _transfer, _masked]
            )(w)
        results = [each for each in w.unused() if each.type in (*_VECTORS, SCALAR)][-4:] or [arguments[0]]
        w.line(f"return {typed(results)}")
    return f"func.func @main({declared(arguments)}) -> ({types(results)}) {{\n{w.text}}}\n"


def _flags(type: str) -> str:
    return type.replace("i32", "i1")


def _mask(w: Writer, type: str) -> NamedValue:
    sizes = [int(size) for size in type.removeprefix("vector<").split("x")[:-1]]
    dynamic = f"vector.create_mask {', '.join(str(w.pick(INDEX)) for _ in sizes)} : {_flags(type)}"
    constant = f"vector.constant_mask {[1 + w.choose(size) for size in sizes]} : {_flags(type)}"
    compared = f"arith.cmpi slt, {w.pick(type)}, {w.pick(type)} : {type}"
    return w.define(_flags(type), w.one_of([dynamic, constant, compared]), visible=False)


def _compute(w: Writer) -> None:
    type = w.one_of(_VECTORS)
    choice = w.choose(4)
    if choice == 0:
        w.define(type, f"arith.select {_mask(w, type)}, {w.pick(type)}, {w.pick(type)} : {_flags(type)}, {type}")
    elif choice == 1:
        w.define(type, f"arith.constant dense<{w.choose(3) - 1}> : {type}")
    else:
        w.define(type, f"arith.{w.one_of(['addi', 'muli', 'xori', 'maxsi'])} {w.pick(type)}, {w.pick(type)} : {type}")


def _lanes(w: Writer) -> None:
    row, lane = w.choose(2), w.choose(4)
    strided = "vector.extract_strided_slice {} {{offsets = [{}], sizes = [4], strides = [1]}}"
    type, text = w.one_of([
        (SCALAR, f"vector.extract {w.pick(_WIDE)}[{row}, {lane}] : i32 from {_WIDE}"),
        (SCALAR, f"vector.extract {w.pick(_LONG)}[{w.pick(INDEX)}] : i32 from {_LONG}"),
        (_ROW, f"vector.extract {w.pick(_WIDE)}[{row}] : {_ROW} from {_WIDE}"),
        (_WIDE, f"vector.insert {w.pick(_ROW)}, {w.pick(_WIDE)}[{row}] : {_ROW} into {_WIDE}"),
        (_TALL, f"vector.insert {w.pick(SCALAR)}, {w.pick(_TALL)}[{lane}, {row}] : i32 into {_TALL}"),
        (_ROW, f"{strided.format(w.pick(_LONG), lane)} : {_LONG} to {_ROW}"),
        (_LONG, f"vector.insert_strided_slice {w.pick(_ROW)}, {w.pick(_LONG)} "
                f"{{offsets = [{lane}], strides = [1]}} : {_ROW} into {_LONG}"),
        (_ROW, f"vector.from_elements {', '.join(str(w.pick(SCALAR)) for _ in range(4))} : {_ROW}"),
    ])  # fmt: skip
    w.define(type, text)


def _rearrange(w: Writer) -> None:
    old, new = w.one_of(_VECTORS[1:]), w.one_of(_VECTORS[1:])
    type, text = w.one_of([
        (new, f"vector.shape_cast {w.pick(old)} : {old} to {new}"),
        (new, f"vector.broadcast {w.pick(SCALAR)} : i32 to {new}"),
        (_WIDE, f"vector.broadcast {w.pick(_ROW)} : {_ROW} to {_WIDE}"),
        (_WIDE, f"vector.transpose {w.pick(_TALL)}, [1, 0] : {_TALL} to {_WIDE}"),
        (_TALL, f"vector.transpose {w.pick(_WIDE)}, [1, 0] : {_WIDE} to {_TALL}"),
        (_ROW, f"vector.shuffle {w.pick(_ROW)}, {w.pick(_LONG)} {[w.choose(12) for _ in range(4)]} : {_ROW}, {_LONG}"),
    ])  # fmt: skip
    w.define(type, text)


def _under_mask(w: Writer, over: str, type: str, text: str) -> None:
    w.define(type, text if w.choose(2) else f"vector.mask {_mask(w, over)} {{ {text} }} : {_flags(over)} -> {type}")


def _reduce(w: Writer) -> None:
    kind = w.one_of(_KINDS)
    if w.choose(2):
        start = w.one_of(["", f", {w.pick(SCALAR)}"])
        _under_mask(w, _ROW, SCALAR, f"vector.reduction <{kind}>, {w.pick(_ROW)}{start} : {_ROW} into i32")
    else:
        source, dim = w.one_of([(_WIDE, 0), (_TALL, 1)])
        _under_mask(
            w,
            source,
            _ROW,
            f"vector.multi_reduction <{kind}>, {w.pick(source)}, {w.pick(_ROW)} [{dim}] : {source} to {_ROW}",
        )


def _multiply(w: Writer) -> None:
    if w.choose(2):
        w.define(_ROW, f"vector.outerproduct {w.pick(_ROW)}, {w.pick(SCALAR)}, {w.pick(_ROW)} : {_ROW}, i32")
        return
    maps = ", ".join(f"affine_map<(i, k) -> ({subscripts})>" for subscripts in ("i, k", "k, i", "i"))
    traits = f'{{indexing_maps = [{maps}], iterator_types = ["parallel", "reduction"]}}'
    _under_mask(
        w,
        _TALL,
        _ROW,
        f"vector.contract {traits} {w.pick(_TALL)}, {w.pick(_WIDE)}, {w.pick(_ROW)} : {_TALL}, {_WIDE} into {_ROW}",
    )


def _transfer(w: Writer) -> None:
    type, results, mask_type = w.one_of([
        (_ROW, "j", _ROW), (_ROW, "i", _ROW), (_LONG, "j", _LONG),
        (_WIDE, "i, j", _WIDE), (_TALL, "i, j", _TALL), (_TALL, "j, i", _WIDE),
    ])  # fmt: skip
    place = (
        f"{w.pick(_GRID)}[{w.pick(INDEX) if 'i' in results else '%c1'}, {w.pick(INDEX) if 'j' in results else '%c3'}]"
    )
    rest = f"{w.one_of(['', f', {_mask(w, mask_type)}'])} {{permutation_map = affine_map<(i, j) -> ({results})>}}"
    if w.choose(2):
        w.define(type, f"vector.transfer_read {place}, {w.pick(SCALAR)}{rest} : {_GRID}, {type}")
    else:
        w.line(f"vector.transfer_write {w.pick(type)}, {place}{rest} : {type}, {_GRID}")


def _masked(w: Writer) -> None:
    place = f"{w.pick(_GRID)}[%c{w.one_of([0, 3])}, %c{w.choose(2)}]"
    operands = f"{place}, {_mask(w, _ROW)}, {w.pick(_ROW)} : {_GRID}, {_flags(_ROW)}, {_ROW}"
    if w.choose(2):
        w.define(_ROW, f"vector.maskedload {operands} into {_ROW}")
    else:
        w.line(f"vector.maskedstore {operands}")
