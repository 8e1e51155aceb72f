"""Reading and writing tables: bytes, then rows of cells, then records, then typed columns."""
