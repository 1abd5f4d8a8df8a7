"""For maintainers: finds new releases, and publishes the table."""
