"""The map side of a shuffle."""
