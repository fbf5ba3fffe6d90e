"""Text models on the ONNX runtime: an encoder for vectors, and a cross-encoder for reranking."""

import zlib
from functools import lru_cache

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from adapters.models.hub import ModelFiles, converted
from core.base.text.plain import clean

_MOST_TOKENS = 512  # The positions that BERT-like models have.
_MOST_CHARS_PER_TOKEN = 12  # Spares the tokenizer text that would be cut anyway.
_PAIR_TOKENS = 320
_PHRASE_CHARS = 40
_ONE_LANGUAGE_TOKENS = 60_000  # Vocabularies for many languages start at 100,000.


class _Model:
    """Safe to call from several threads, each of which keeps one core busy.

    Texts go through one at a time. Batches are no faster on a CPU, and with quantised weights they
    would make a text's result depend on its neighbours.
    """

    def __init__(self, files: ModelFiles, preferred_output: str) -> None:
        self._tokenizer = Tokenizer.from_file(str(files.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False  # An arena never shrinks again.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            str(converted(files)), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [given.name for given in self._session.get_inputs()]
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = preferred_output if preferred_output in outputs else outputs[0]

    def _run(self, tokens: list[int], types: list[int]) -> NDArray[np.float32]:
        inputs = {
            "input_ids": tokens,
            "attention_mask": [1] * len(tokens),
            "token_type_ids": types,
            "position_ids": range(len(tokens)),
        }
        given = {name: np.array([inputs[name]], np.int64) for name in self._inputs}
        return np.asarray(self._session.run([self._output], given)[0][0], np.float32)


class CrossEncoder(_Model):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files, "logits")
        self._tokenizer.enable_truncation(_PAIR_TOKENS)
        self.english_only = self._tokenizer.get_vocab_size() < _ONE_LANGUAGE_TOKENS
        self.score("A model that loads", "may still give no score.")

    def score(self, query: str, text: str) -> float:
        pair = self._tokenizer.encode(clean(query), clean(text))
        return float(self._run(pair.ids, pair.type_ids).item())


class Encoder(_Model):
    def __init__(self, files: ModelFiles) -> None:
        super().__init__(files, "sentence_embedding")
        self._unknown = self._tokenizer.token_to_id("[UNK]")
        # Every digest embeds its topics and the yardsticks again, and channels share many.
        self._of_phrase = lru_cache(maxsize=512)(self._encode)
        self.encode("A model that loads may still be no sentence encoder.", 16)

    def encode(self, text: str, max_tokens: int) -> NDArray[np.float32]:
        if len(text) <= _PHRASE_CHARS:
            return self._of_phrase(text, max_tokens).copy()
        return self._encode(text, max_tokens)

    def _encode(self, text: str, max_tokens: int) -> NDArray[np.float32]:
        limit = min(max_tokens, _MOST_TOKENS)
        text = clean(text[: limit * _MOST_CHARS_PER_TOKEN])
        encoding = self._tokenizer.encode(text)
        tokens = list(zip(encoding.ids, encoding.offsets, strict=True))
        if len(tokens) > limit:
            tokens = [*tokens[: limit - 1], tokens[-1]]  # Keeps the end marker.
        output = self._run([token for token, _ in tokens], [0] * len(tokens))
        vector = np.asarray(output.mean(axis=0) if output.ndim == 2 else output, np.float32)
        unknown = [text[start:end] for token, (start, end) in tokens if token == self._unknown]
        if not any(unknown):
            return vector
        # The model sees every word outside its vocabulary as the same, and so all of Thai as one text.
        share = sum(map(len, unknown)) / sum(end - start for _, (start, end) in tokens)
        spelling = _spelling(unknown, len(vector)) * np.linalg.norm(vector)
        return np.asarray((1 - share) * vector + share * spelling, np.float32)


def _spelling(words: list[str], dimensions: int) -> NDArray[np.float64]:
    """A unit vector of hashed pairs of characters. Only texts that share pairs come out close."""
    vector = np.zeros(dimensions)
    for pair in {word[at : at + 2] for word in words for at in range(max(1, len(word) - 1))}:
        place, negative = divmod(zlib.crc32(pair.encode()), 2)
        vector[place % dimensions] += -1 if negative else 1
    return vector / max(1.0, float(np.linalg.norm(vector)))
