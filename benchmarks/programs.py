"""The programs of `models/`, which torch-mlir exported from PyTorch with their weights as arguments."""

import lzma
from pathlib import Path

LAYERS = ("mlp3", "bert_layer", "resnet_stage", "elementwise_chain")
NETWORKS = ("resnet18", "bert_base", "gpt2_small", "llama_32l", "train_transformer_12l")


def read_model(name):
    path = Path(__file__).with_name("models") / f"{name}.mlir"
    return path.read_text() if name in LAYERS else lzma.decompress(path.with_suffix(".mlir.xz").read_bytes()).decode()
