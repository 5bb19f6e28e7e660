"""Users' files and databases: `readers` and `writers` for files, `sql` for databases."""
