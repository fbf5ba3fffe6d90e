"""A sentence encoder on the ONNX runtime."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from adapters.models.hub import ModelFiles
from core.text.plain import clean

_MOST_TOKENS = 512  # The positions that BERT-like models have.
_MOST_CHARS_PER_TOKEN = 12  # Spares the tokenizer text that would be cut anyway.


class Encoder:
    """Safe to call from several threads, each of which keeps one core busy.

    Texts go through one at a time. Batches are no faster on a CPU, and with quantised weights they
    would make a text's vector depend on its neighbours.
    """

    def __init__(self, files: ModelFiles) -> None:
        self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # An arena never shrinks again.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            str(files.weights), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [given.name for given in self._session.get_inputs()]
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]

    def encode(self, text: str, max_tokens: int) -> NDArray[np.float32]:
        ids = np.array([self._token_ids(text, min(max_tokens, _MOST_TOKENS))], dtype=np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        (output,) = self._session.run([self._output], {name: inputs[name] for name in self._inputs})
        return np.asarray(output[0].mean(axis=0) if output.ndim == 3 else output[0], np.float32)

    def _token_ids(self, text: str, limit: int) -> list[int]:
        ids: list[int] = self._tokenizer.encode(clean(text[: limit * _MOST_CHARS_PER_TOKEN])).ids
        return ids if len(ids) <= limit else [*ids[: limit - 1], ids[-1]]  # Keeps the end marker.
