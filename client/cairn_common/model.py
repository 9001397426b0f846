"""The model for search by meaning. Meaning is on while `Places.model` holds its files."""

from importlib.util import find_spec

from cairn_common.extras import needs_extra

NAME = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
WEIGHTS, TOKENIZER = "model_quantized.onnx", "tokenizer.json"
# Each file's path in the model's repository, its size and its SHA-256.
FILES = {
    f"onnx/{WEIGHTS}": (
        22_972_370,
        "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    ),
    TOKENIZER: (711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
}
NEEDS_EXTRA = needs_extra("search by meaning", "semantic")


def has_extra() -> bool:
    return all(map(find_spec, ("numpy", "onnxruntime", "tokenizers")))
