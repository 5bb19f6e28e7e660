"""PySpark's RDDs, which is how it runs a Python function on each record."""

import os
import statistics
import sys
from operator import add
from pathlib import Path
from typing import Any

from pyspark import SparkConf, SparkContext

from benchmarks.field.workloads import (
    TINY,
    Work,
    damped,
    edge,
    member,
    nothing,
    sale,
    shares,
    sort_key,
    words,
)


class Spark:
    def start(self, cores: int) -> Any:
        os.environ["PYSPARK_PYTHON"] = sys.executable
        settings = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.memory": "4g",
            "spark.python.worker.memory": "2g",  # so that nothing spills
            "spark.default.parallelism": str(cores),  # each task is dear, so the fewest are fastest
        }
        self.spark = SparkContext(f"local[{cores}]", "field", conf=SparkConf().setAll(list(settings.items())))
        return self.spark

    def wordcount(self, work: Work) -> Any:
        return self.spark.textFile(work.folder("text")).flatMap(words).reduceByKey(add).collectAsMap()

    def median(self, work: Work) -> Any:
        sales = self.spark.textFile(work.folder("sales")).flatMap(sale)
        return sales.groupByKey().mapValues(statistics.median).collectAsMap()

    def sort(self, work: Work) -> Path:
        self.spark.textFile(work.folder("records")).sortBy(sort_key).saveAsTextFile(str(work.out))
        return work.out

    def join(self, work: Work) -> Any:
        sales = self.spark.textFile(work.folder("sales")).flatMap(sale)
        users = self.spark.textFile(work.folder("users")).flatMap(member)
        return users.join(sales).values().reduceByKey(add).collectAsMap()

    def pagerank(self, work: Work) -> Any:
        links = self.spark.textFile(work.folder("graph")).flatMap(edge).groupByKey().mapValues(list).cache()
        ranks = links.mapValues(lambda _: 1.0)
        for _ in range(work.rounds):
            ranks = links.join(ranks).values().flatMap(shares).reduceByKey(add).mapValues(damped)
        return ranks.collectAsMap()

    def tiny(self, work: Work) -> Any:
        return self.spark.parallelize(TINY, work.splits).flatMap(words).reduceByKey(add).collectAsMap()

    def tasks(self, work: Work) -> Any:
        return self.spark.parallelize(range(work.tasks), work.tasks).map(nothing).collect()
