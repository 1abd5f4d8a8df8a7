"""Answers from the results: what to install, what is untested, and what differs."""
