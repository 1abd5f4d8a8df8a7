"""Scripts for the target's interpreter. They import nothing of flinkenv, and parse on 3.6."""
