"""What every embedder does to its output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def unit_rows(rows: Sequence[Any]) -> NDArray[np.float32]:
    """Raises ValueError unless the rows are finite numbers, equally many in each."""
    if not rows:
        return np.zeros((0, 0), dtype=np.float32)
    matrix = np.asarray(rows, dtype=np.float32)
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise ValueError("not a matrix of numbers")
    matrix /= np.linalg.norm(matrix, axis=1, keepdims=True).clip(min=1e-12)
    return matrix
