"""Sizes past which a table is refused. docs/files.md lists them."""

CELL_CHARACTERS = 100_000
LINE_CHARACTERS = 10_000_000
CATEGORIES = 5_000
CLASSES = 100
CLASSES_GIVEN_C = 1_000  # what 0.1.0 took, for those who can wait
COLUMNS = 50_000
ROWS_ABOVE_HEADER = 100
WORKBOOK_BYTES = 500 * 2**20
# Of a table that is held in memory whole.
HELD_ROWS = 2_000_000
HELD_CELLS = 50_000_000
HELD_BYTES = 1_000 * 2**20
FREE_TEXT_BYTES = 200 * 2**20  # a fit takes some twenty times as much
REPEATED_BYTES = 200 * 2**20  # of the copies that a column of ids or labels unpacks to
