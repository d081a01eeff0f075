"""Recordings in files, as trials."""

from fewtries.logs.reader import read_log
from fewtries.logs.writer import write_table

__all__ = ["read_log", "write_table"]
