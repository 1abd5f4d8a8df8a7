"""What a log or a set of versions says about a failure, and whose fault it is."""
