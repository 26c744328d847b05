"""Tokenizes batches of texts into integer term codes."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import count
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tastegraph.data.text.tokenizer import extract_terms

WORD_CACHE_SIZE = 1 << 18
# Lowercases ASCII letters, and maps the ASCII characters that separate terms to spaces.
_BYTE_TABLE = bytes(
    byte if byte > 127 else ord(chr(byte).lower() if chr(byte).isalnum() or chr(byte) == "'" else " ")
    for byte in range(256)
)


def encode_texts(batches: Iterable[pa.StringArray], output: BinaryIO) -> tuple[NDArray[np.int64], pa.Array]:
    """Writes the result of `extract_terms` for each text of `batches` to `output`, as int32 term codes.

    Arrow splits the texts into words, so that `extract_terms` runs only once for each distinct word.

    Returns:
        The token count of each text, and the term of each code.
    """
    term_codes: dict[str, int] = defaultdict(count().__next__)

    @lru_cache(WORD_CACHE_SIZE)
    def encode_word(word: str) -> list[int]:
        return [term_codes[term] for term in extract_terms(word)]

    token_counts = [np.empty(0, np.int64)]
    for texts in batches:
        validity, offsets, content = texts.buffers()
        buffers = [validity, offsets, pa.py_buffer(content.to_pybytes().translate(_BYTE_TABLE))]
        words = pc.ascii_split_whitespace(
            pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)
        )
        encoded_words = words.values.dictionary_encode()
        codes = pa.array(map(encode_word, encoded_words.dictionary.to_pylist()), pa.list_(pa.int32())).take(
            encoded_words.indices
        )
        output.write(codes.values.to_numpy().data)
        token_counts.append(np.diff(codes.offsets.to_numpy()[words.offsets.to_numpy()]))
    return np.concatenate(token_counts), pa.array(list(term_codes), pa.string())
