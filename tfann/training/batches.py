"""Which rows each step sees: shuffled epochs, end to end, cut into equal batches."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from tfann.training.problem import ORDER, Problem


def batch_source(problem: Problem, fold: int) -> Callable[[int, int], np.ndarray]:
    """Maps a span of positions to row numbers or, for a table on disk, to the rows themselves."""
    spill, rows = problem.spill, problem.train_rows(fold)
    rows = (rows if len(rows) else np.arange(len(problem.data))).astype(np.int32)
    sizes = spill.sizes(fold) if spill else np.array([len(rows)])
    epoch_size = int(sizes.sum())

    @lru_cache(maxsize=1)
    def piece(epoch: int, file: int) -> np.ndarray:
        rng = problem.random(ORDER, fold, epoch, file)
        return spill.shuffled(file, fold, rng) if spill else rng.permutation(rows)

    def take(start: int, stop: int) -> np.ndarray:
        taken = []
        while start < stop:
            epoch, offset = divmod(start, epoch_size)
            for file in problem.random(ORDER, fold, epoch).permutation(len(sizes)) if spill else [0]:
                if offset < sizes[file]:
                    taken.append(piece(epoch, int(file))[offset : offset + stop - start])
                    break
                offset -= sizes[file]
            start += len(taken[-1])
        return np.concatenate(taken)

    return take
