"""A run as one page, and each of its plots as a function that draws on a matplotlib axis."""

from fewtries.report import plots
from fewtries.report.page import Section, write_report

__all__ = ["Section", "plots", "write_report"]
