"""A worker's copies of remote files on its own disk."""
