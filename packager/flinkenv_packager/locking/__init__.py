"""From inputs to a lock, and from a lock to the packages."""
