"""Takes a pretrained sentence encoder from PyTorch to a C executable, which reads the model's own file of weights.

    python examples/minilm_to_c.py minilm
    cc -O2 minilm/*.c minilm/minilm.o -lm -o minilm/minilm

The first command prints a line that runs the executable. It needs: pip install torch torch-mlir transformers
"""

import sys
from pathlib import Path

import torch
import transformers
from torch_mlir.fx import export_and_import

import pyopt
from pyopt.backends.export import export

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = 128


class Embedding(torch.nn.Module):
    """The mean of the hidden states over the tokens that are not padding."""

    def __init__(self, encoder):
        super().__init__()
        self.names = [name for name, _ in encoder.named_parameters()]
        self.encode = lambda *arguments: torch.func.functional_call(encoder, *arguments).last_hidden_state

    def forward(self, tokens, mask, *weights):
        states = self.encode(dict(zip(self.names, weights, strict=True)), (tokens, mask))
        return (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def load():
    """Returns the network, and its arguments for one sentence, with the weights last."""
    encoder = transformers.AutoModel.from_pretrained(MODEL, add_pooling_layer=False, attn_implementation="eager").eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    text = tokenizer("A compiler turns tensors into buffers.", padding="max_length", max_length=TOKENS)
    inputs = torch.tensor([text["input_ids"]]), torch.tensor([text["attention_mask"]])
    return Embedding(encoder), (*inputs, *(weight.detach() for weight in encoder.parameters()))


def main(folder):
    network, arguments = load()
    module = pyopt.parse(str(export_and_import(network, *arguments, output_type="linalg-on-tensors")), name="minilm")
    (function,) = module.walk(pyopt.ir.FunctionLike)
    function.set_argument_attributes([{}, {}, *({"pyopt.name": pyopt.ir.StringAttr(key)} for key in network.names)])
    weights = transformers.utils.cached_file(MODEL, "model.safetensors")

    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in export(module, "minilm", weights=weights).files.items():
        (folder / name).write_bytes(contents)
    for name, array in {"tokens": arguments[0], "mask": arguments[1], "expected": network(*arguments)}.items():
        array.numpy().tofile(folder / f"{name}.bin")
    print(f"{folder}/minilm {weights} {folder}/tokens.bin {folder}/mask.bin {folder}/embedding.bin")
    return weights


if __name__ == "__main__":
    main(Path(sys.argv[1]))
