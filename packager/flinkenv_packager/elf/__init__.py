"""Linux binaries: what they need of a host, and how they are made smaller."""
