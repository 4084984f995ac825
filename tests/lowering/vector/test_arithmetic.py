import pytest

from tests.lowering.vector.levels import check
from tests.support import count

UNMASKED = {"lower-vector-mask": ("vector.mask",)}
KINDS = {
    "f32": ["add", "mul", "minnumf", "maxnumf", "minimumf", "maximumf"],
    "i8": ["add", "mul", "and", "or", "xor", "minui", "maxui", "minsi", "maxsi"],
}


def contract(loops, maps, types, kind="add"):
    """A loop that the last map lacks is a reduction."""
    spelled = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(map)})>" for map in maps)
    iterators = ", ".join('"parallel"' if loop in maps[2] else '"reduction"' for loop in loops)
    trait = f"{{indexing_maps = [{spelled}], iterator_types = [{iterators}], kind = #vector.kind<{kind}>}}"
    return f"vector.contract {trait} %a, %b, %c : vector<{types[0]}>, vector<{types[1]}> into vector<{types[2]}>"


@pytest.mark.parametrize(
    ("loops", "maps", "types", "kind"),
    [
        ("mnk", ["mk", "kn", "mn"], ["2x3xf32", "3x4xf32", "2x4xf32"], "add"),
        ("mnk", ["km", "nk", "nm"], ["3x2xf16", "4x3xf16", "4x2xf32"], "maxnumf"),
        ("mk", ["mk", "k", "m"], ["2x3xi8", "3xi8", "2xi32"], "add"),
        ("bjk", ["jbk", "kjb", "b"], ["2x4x3xi8", "3x2x4xi8", "4xf32"], "add"),
        ("mnk", ["mk", "kn", ""], ["2x3xf16", "3x2xf16", "f32"], "add"),
    ],
)
def test_contract(loops, maps, types, kind):
    check(types, types[2], f"%r = {contract(loops, maps, types, kind)}")


def test_masked_contract():
    types = ["2x3xf32", "3x4xf32", "2x4xf32"]
    masked = f"vector.mask %d {{ {contract('mnk', ['mk', 'kn', 'mn'], types)} }}"
    check([*types, "2x4x3xi1"], "2x4xf32", f"%r = {masked} : vector<2x4x3xi1> -> vector<2x4xf32>", UNMASKED)


def test_masked_contract_to_a_scalar():
    op = contract("ij", ["ij", "ji", ""], ["2x3xf32", "3x2xf32", "?"]).replace("vector<?>", "f32").replace("%c", "%s")
    body = f"""%s = arith.constant 5.0 : f32
      %t = vector.mask %c {{ {op} }} : vector<2x3xi1> -> f32
      %r = vector.broadcast %t : f32 to vector<f32>"""
    check(["2x3xf32", "3x2xf32", "2x3xi1"], "f32", body, UNMASKED)


def test_an_outer_product_is_a_broadcast_and_an_fma_for_each_row():
    body = "%r = vector.outerproduct %a, %b, %c : vector<6xf32>, vector<16xf32>"
    lowered = check(["6xf32", "16xf32", "6x16xf32"], "6x16xf32", body)
    assert [count(lowered, f"llvm.{name}") for name in ("shufflevector", "intr.fmuladd", "fmul")] == [6, 6, 0]
    assert count(lowered, "llvm.extractelement") == 0  # each broadcast has a load of its own
    assert not [op for op in lowered.walk() if any("array<6" in str(type) for type in op.operand_types)]


def test_masked_outer_product():
    op = "vector.outerproduct %a, %b, %c {kind = #vector.kind<minsi>} : vector<2xi32>, vector<3xi32>"
    body = f"%r = vector.mask %d {{ {op} }} : vector<2x3xi1> -> vector<2x3xi32>"
    check(["2xi32", "3xi32", "2x3xi32", "2x3xi1"], "2x3xi32", body, UNMASKED)


@pytest.mark.parametrize("element", KINDS)
def test_every_kind_of_reduction(element):
    kinds, row = KINDS[element], f"vector<5x{element}>"
    lines = [f"%s = vector.extract %a[0] : {element} from {row}"]
    for kind in kinds:
        op = f"vector.reduction <{kind}>, %a"
        lines.append(f"%all_{kind} = {op}, %s : {row} into {element}")
        lines.append(f"%some_{kind} = vector.mask %b {{ {op} : {row} into {element} }} : vector<5xi1> -> {element}")
    output = f"{len(kinds)}x2x{element}"
    lines.append(f"%r = vector.from_elements {', '.join(f'%all_{k}, %some_{k}' for k in kinds)} : vector<{output}>")
    check([f"5x{element}", "5xi1"], output, "\n".join(lines), UNMASKED)


@pytest.mark.parametrize(
    ("kind", "dims", "kept"),
    [("add", [0, 2], "3"), ("maximumf", [0, 2], "3"), ("mul", [1], "2x4"), ("add", [2], "2x3")],
)
def test_multi_reduction(kind, dims, kept):
    op = f"vector.multi_reduction <{kind}>, %a, %b {dims} : vector<2x3x4xf32> to vector<{kept}xf32>"
    strategies = {
        f"lower-vector-multi-reduction{{lowering-strategy={strategy}}}": ("vector.multi_reduction",)
        for strategy in ("inner-parallel", "inner-reduction")
    }
    body = f"%r = vector.mask %c {{ {op} }} : vector<2x3x4xi1> -> vector<{kept}xf32>"
    check(["2x3x4xf32", f"{kept}xf32", "2x3x4xi1"], f"{kept}xf32", body, strategies)
