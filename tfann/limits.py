"""Sizes past which input is refused at once. docs/tables.md lists them."""

COLUMNS = 20_000
CELL_CHARACTERS = 100_000
LINE_CHARACTERS = 4_000_000
CONFIG_BYTES = 1_000_000
CONFIG_DEPTH = 8
CONFIG_VALUES = 200_000
LAYERS = 100
WEIGHTS = 50_000_000
LM_WEIGHTS = 3_000
CLASSES = 1_000
SHEET_ROWS, SHEET_COLUMNS, SHEET_CELL = 1_048_576, 16_384, 32_767  # Excel's own
RUNS = 200  # that one call of `suggest` proposes
FEW_TARGETS = 3  # more share one table, one verdict and one note of each kind
