"""What differs between databases. `base` has standard SQL, and each other file has one database's ways."""
