"""What the matrix and the packager both stand on."""
