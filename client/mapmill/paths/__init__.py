"""From the paths and globs that a script gives to a list of input files."""
