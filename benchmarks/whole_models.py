"""Models from Hugging Face. Each entry of `MODELS` gives a module, which returns a tuple of tensors, and its inputs."""

import torch
import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class _FirstOutput(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        return (self.model(x)[0],)


class _NextToken(_FirstOutput):
    """Takes a token and each layer's keys and values, and gives the logits and the longer keys and values."""

    def forward(self, token, *past):
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        logits = self.model(token, cache=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def minilm():
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2", add_pooling_layer=False)
    return _FirstOutput(model), (torch.randint(model.config.vocab_size, (1, 128)),)


def resnet50():
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return _FirstOutput(model), (torch.randn(1, 3, 224, 224),)


def mobilenet_v2():
    """Its weights are random. Without statistics for the batch norms, its activations would shrink to denormals."""
    model = transformers.MobileNetV2ForImageClassification(transformers.MobileNetV2Config(num_labels=1000))
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], model)
    return _FirstOutput(model), (torch.randn(1, 3, 224, 224),)


def whisper_encoder():
    model = transformers.AutoModel.from_pretrained("openai/whisper-tiny").get_encoder()
    return _FirstOutput(model), (torch.randn(1, 80, 3000),)


def distilgpt2_token():
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    tokens = torch.randint(model.config.vocab_size, (1, 128))
    layers = model(tokens[:, :-1]).cache.layers
    past = [tensor.contiguous() for layer in layers for tensor in (layer.keys, layer.values)]
    return _NextToken(model), (tokens[:, -1:].clone(), *past)


MODELS = {each.__name__: each for each in (minilm, resnet50, mobilenet_v2, whisper_encoder, distilgpt2_token)}


def load(name):
    torch.manual_seed(0)
    with torch.no_grad():
        module, inputs = MODELS[name]()
    return module.eval().requires_grad_(False), inputs
