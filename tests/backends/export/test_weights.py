import json

import numpy as np
import pytest

import pyopt
from tests.backends.export.building import call, run_c, write
from tests.support import parse

X, W = np.arange(32, dtype=np.float32)[None] % 3, np.arange(512, dtype=np.float32).reshape(32, 16) % 7
NAMED = """func.func @main(%x: tensor<1x32xf32>, %w0: tensor<32x16xf32> {pyopt.name = "layer.0.weight"}) -> tensor<1x16xf32> {
  %z = arith.constant dense<0.0> : tensor<1x16xf32>
  %w = linalg.add ins(%w0, %w0 : tensor<32x16xf32>, tensor<32x16xf32>) outs(%w0 : tensor<32x16xf32>) -> tensor<32x16xf32>
  %y = linalg.matmul ins(%x, %w : tensor<1x32xf32>, tensor<32x16xf32>) outs(%z : tensor<1x16xf32>) -> tensor<1x16xf32>
  return %y : tensor<1x16xf32>
}"""
CONSTANT = NAMED.replace(', %w0: tensor<32x16xf32> {pyopt.name = "layer.0.weight"}) ->', ") ->").replace(
    "  %z =", f"  %w0 = arith.constant dense<{W.tolist()}> : tensor<32x16xf32>\n  %z ="
)


def stored(array, name="layer.0.weight", dtype="F32", padding=0):
    """As another program may write it: with spaces, metadata, and a tensor that is not wanted."""
    header = {
        "__metadata__": {"note": 'a "}" and a \\'},
        "other": {"dtype": "U8", "shape": [8], "data_offsets": [0, 8]},
        name: {"shape": array.shape, "data_offsets": [8, 8 + array.nbytes], "dtype": dtype},
    }
    text = json.dumps(header, indent=1).encode()
    text += b" " * (-len(text) % 8 + padding)
    return len(text).to_bytes(8, "little") + text + bytes(8) + array.tobytes()


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "w.safetensors").write_bytes(stored(W))
    return path


@pytest.mark.parametrize("target", [None, "arm-linux-gnueabihf"])
@pytest.mark.parametrize("padding", [0, 3])
def test_an_argument_takes_any_values_from_the_file(file, padding, target, tmp_path):
    exported = write(tmp_path, NAMED, weights=file, target=target)
    file.write_bytes(stored(W + 1, padding=padding))
    np.testing.assert_equal(call(tmp_path, exported, [X], weights=[file], target=target)[0], (X @ (2 * W + 2))[0])


def test_a_constant_is_found_by_its_contents_and_held_to_them(file, tmp_path):
    exported = write(tmp_path, CONSTANT, weights=file)
    assert W.tobytes() not in exported.files["model.o"]
    np.testing.assert_equal(call(tmp_path, exported, [X], weights=[file])[0], (X @ (2 * W))[0])
    file.write_bytes(stored(W[::-1]))
    assert "with the values that were exported" in call(tmp_path, exported, [X], weights=[file])


def test_constants_go_to_a_new_file_which_has_a_version(tmp_path):
    exported = write(tmp_path, CONSTANT, weights=(path := tmp_path / "new.safetensors"))
    path.write_bytes(exported.new_weights)
    np.testing.assert_equal(call(tmp_path, exported, [X], weights=[path])[0], (X @ (2 * W))[0])
    assert write(tmp_path, CONSTANT, weights=path).new_weights is None
    path.write_bytes(exported.new_weights.replace(b'"pyopt.format":"1"', b'"pyopt.format":"2"'))
    with pytest.raises(pyopt.Error, match="a later pyopt"):
        write(tmp_path, CONSTANT, weights=path)


def test_embedding(file, tmp_path):
    exported = write(tmp_path, NAMED, weights=file, embed_weights=True)
    np.testing.assert_equal(call(tmp_path, exported, [X])[0], pyopt.run(parse(NAMED), X, W)[0])


MISFITS = {
    "transposed": stored(W.T),
    "of integers": stored(W, dtype="I32"),
    "misnamed": stored(W, "layer.0.weights"),
    "cut short": stored(W)[:-1],
    "only a header": stored(W)[:40],
    "text": b"version https://example.org/spec/v1",
    "empty": b"",
}


@pytest.mark.parametrize("contents", MISFITS.values(), ids=MISFITS)
def test_a_file_that_does_not_fit_is_refused_by_both_sides(contents, file, tmp_path):
    exported = write(tmp_path, NAMED, weights=file)
    file.write_bytes(contents)
    assert call(tmp_path, exported, [X], weights=[file]).startswith(f"{file}: th")
    with pytest.raises(pyopt.Error, match=r"weight|safetensors"):
        write(tmp_path, NAMED, weights=file)


def test_the_loader_stays_within_any_damaged_file(file, tmp_path):
    write(tmp_path, NAMED, weights=file)
    (tmp_path / "main.c").write_text("""#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include "model.h"
      int main(void) {
        static char whole[4096];
        size_t bytes = fread(whole, 1, sizeof whole, fopen("w.safetensors", "rb")), fitting = 0;
        for (size_t at = 0; at < 400; at++)
          for (const char *c = "\\"\\\\{}[],:9 \\377"; *c; c++) {
            char *file = memcpy(malloc(bytes), whole, bytes);
            model_weights weights;
            file[at] = *c;
            if (!model_find_weights(&weights, file, bytes) && ++fitting && weights.offsets[0] + 2048 > bytes) return 1;
            free(file);
          }
        return !fitting;
      }""")
    assert run_c(tmp_path, flags=["-fsanitize=address,undefined", "-fno-sanitize-recover"]).returncode == 0
