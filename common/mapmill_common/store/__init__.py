"""One interface to files, whether they are in a folder, behind the master, or in an object store."""
