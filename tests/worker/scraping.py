"""Read a worker's metrics as Prometheus does."""

import urllib.request
from collections import Counter

from prometheus_client.parser import text_string_to_metric_families


def get(address, path):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://{address}{path}"
    ) as answer:
        return answer.read().decode()


def scrape(*addresses):
    """The sum over these workers, by names like "slots" and "tasks_total succeeded"."""
    totals = Counter()
    for address in addresses:
        for family in text_string_to_metric_families(get(address, "/metrics")):
            for name, labels, value, *_ in family.samples:
                totals[" ".join([name.removeprefix("mapmill_worker_"), *labels.values()])] += value
    return totals
