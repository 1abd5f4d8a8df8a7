"""What a finished artifact is, and how one is read."""
