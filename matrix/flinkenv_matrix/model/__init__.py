"""Cells, their results, and the files that hold them."""
