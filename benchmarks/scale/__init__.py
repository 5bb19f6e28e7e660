"""How time and memory change with workers, input and the way of running."""
