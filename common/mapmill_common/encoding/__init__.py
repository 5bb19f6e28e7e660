"""Python values as Arrow columns and back, and keys as bytes that sort."""
