"""Sizes past which a table is refused. docs/files.md lists them."""

CELL_CHARACTERS = 100_000
CATEGORIES = 5_000
CLASSES = 1_000
COLUMNS = 50_000
ROWS_ABOVE_HEADER = 100
WORKBOOK_BYTES = 500 * 2**20
