"""File formats, one folder for each. `readers` and `writers` are the ways in."""
