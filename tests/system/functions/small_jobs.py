import mapmill as mm


def numbers(count=1, splits=None):
    """The values 1, 2, …, by default in a task each."""
    return mm.from_pairs(enumerate(range(1, count + 1)), splits=splits or count)


def values(dataset):
    return [value for _, value in dataset.collect()]


def once(function, value=1):
    return values(mm.from_pairs({0: value}).map_values(function))[0]
