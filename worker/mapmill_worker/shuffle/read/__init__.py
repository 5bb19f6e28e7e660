"""The reduce side of a shuffle."""
