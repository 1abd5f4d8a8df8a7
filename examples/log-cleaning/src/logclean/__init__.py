"""Takes personal data out of log lines."""

from importlib.resources import files

import yaml

MASKS = yaml.safe_load(files(__name__).joinpath("masks.yaml").read_text(encoding="utf-8"))


def clean(lines):
    """From a pandas Series of lines to another. NULL stays NULL."""
    for name, pattern in MASKS.items():
        lines = lines.str.replace(pattern, f"<{name}>", regex=True)
    return lines.str.split().str.join(" ")
