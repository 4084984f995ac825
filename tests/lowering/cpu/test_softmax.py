import pytest

from tests.lowering.behaviour import floats, lowered_alike


@pytest.mark.parametrize("pipeline", ["linalg-decompose-softmax", "cpu-pipeline{assume-disjoint target=sse}"])
@pytest.mark.parametrize(("sizes", "dimension"), [("3x2x9", 2), ("?x2x?", 0)])
def test_softmax_in_parts(pipeline, sizes, dimension):
    type = f"memref<{sizes}xf32>"
    text = f"""
    func.func @main(%x: {type}, %y: {type}) {{
      linalg.softmax dimension({dimension}) ins(%x : {type}) outs(%y : {type})
      return
    }}"""
    lowered_alike(text, pipeline, [floats(3, 2, 9) * 50, floats(3, 2, 9)], gone=("linalg.softmax",), tolerance=1e-6)
