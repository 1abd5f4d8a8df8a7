"""Files for other tools: pylock.toml and the bill of materials."""
