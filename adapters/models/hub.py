"""A model's files: in a folder, or from Hugging Face."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import huggingface_hub as hub
from huggingface_hub import constants, errors

CACHE = Path(constants.HF_HUB_CACHE)

# Quantised weights are a quarter of the size and about twice as fast. So a checkpoint, which is
# quantised here, goes before a plain ONNX model, if it is of the kind that can be converted.
_QUANTISED = ("onnx/model_quantized.onnx", "model_quantized.onnx")
_PLAIN = ("onnx/model.onnx", "model.onnx")
_CHECKPOINT = "model.safetensors"
_CONVERSION = 1  # Raise it when `bert.convert` changes.


class ModelFiles(NamedTuple):
    tokenizer: Path
    weights: Path
    config: Path | None = None  # Of a checkpoint, which is still to be converted.


def find(locate: Callable[[str], Path | None]) -> ModelFiles | None:
    def first(names: Sequence[str]) -> Path | None:
        return next(filter(None, map(locate, names)), None)

    if not (tokenizer := locate("tokenizer.json")):
        return None
    if weights := first(_QUANTISED):
        return ModelFiles(tokenizer, weights)
    config = locate("config.json")
    if config and b'"bert"' in config.read_bytes() and (weights := locate(_CHECKPOINT)):
        return ModelFiles(tokenizer, weights, config)
    return ModelFiles(tokenizer, weights) if (weights := first(_PLAIN)) else None


def cached(model: str, name: str) -> Path | None:
    with suppress(ValueError):
        if isinstance(path := hub.try_to_load_from_cache(model, name), str):
            return Path(path)
    return None


def fetched(model: str, name: str) -> Path | None:
    try:
        # Without a network this fails at once, where the download would retry for 20 seconds.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, name))
        return Path(hub.hf_hub_download(model, name))
    except errors.HFValidationError:
        return None
    except errors.HfHubHTTPError as error:
        # A mirror answers 404 without the header by which the client names what is missing.
        if isinstance(error, errors.RepositoryNotFoundError) or error.response.status_code == 404:
            return None
        raise


def converted(files: ModelFiles) -> Path:
    """The weights as the runtime reads them."""
    if not files.config:
        return files.weights
    source = files.weights.resolve()
    key = hashlib.sha256(f"{_CONVERSION} {source} {source.stat().st_mtime}".encode()).hexdigest()
    target = hub.cached_assets_path("insightgap") / f"{key[:32]}.onnx"
    if not target.exists():
        from adapters.models.bert import convert

        # Another process may be at it too, and this one may be killed.
        with TemporaryDirectory(dir=target.parent) as folder:
            convert(files.config, source, Path(folder, target.name))
            Path(folder, target.name).replace(target)
    return target
