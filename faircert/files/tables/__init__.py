"""Tables from files, from inline rows and from data frames."""

from faircert.files.tables.frames import table_from_frame, table_from_rows
from faircert.files.tables.options import TableOptions
from faircert.files.tables.reading import read_table

__all__ = ["TableOptions", "read_table", "table_from_frame", "table_from_rows"]
