"""What each format holds, and where."""
