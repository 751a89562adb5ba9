"""What is known of a model's training rows. It lies beside the model, which holds none of them."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfann.model.rows import TrainedRows


@dataclass(frozen=True)
class Records:
    held_out: dict[str, Any] | bytes | None = None  # cross_validation.csv's columns, or its content
    trained: TrainedRows | None = None

    def held_out_numbers(self) -> list[np.ndarray]:
        """A regression's columns in order: line, fold, truths, predictions, perhaps times."""
        if not isinstance(self.held_out, bytes):
            return list((self.held_out or {}).values())
        import pyarrow.csv

        table = pyarrow.csv.read_csv(io.BytesIO(self.held_out))
        return [column.cast("float64").to_numpy() for column in table.columns]
