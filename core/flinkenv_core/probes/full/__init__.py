"""The probes of `--suite full`. data/probes.toml describes them; main.py runs them."""
