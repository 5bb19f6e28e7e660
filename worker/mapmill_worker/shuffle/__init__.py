"""From the map side's pairs to the reduce side's groups: partition, combine, sort, merge, reduce and join."""
