"""From installed packages to an artifact's bytes."""
