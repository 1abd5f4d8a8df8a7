"""Writes zips, tars and folders."""
