"""Recordings in files, as trials."""

from fewtries.logs.reader import columns_of, read_log
from fewtries.logs.writer import write_table

__all__ = ["columns_of", "read_log", "write_table"]
