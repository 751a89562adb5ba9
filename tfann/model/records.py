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

    def held_out_numbers(self) -> dict[str, np.ndarray]:
        """A regression's columns: line, fold, truths, predictions; perhaps times, harder ones."""
        if not isinstance(self.held_out, bytes):
            return self.held_out or {}
        import pyarrow.csv

        table = pyarrow.csv.read_csv(io.BytesIO(self.held_out))
        columns = (column.cast("float64").to_numpy() for column in table.columns)
        return dict(zip(table.column_names, columns, strict=True))
