"""Scripts that run inside a cell. They import nothing of the tool, and parse on Python 3.6."""
