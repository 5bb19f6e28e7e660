"""DuckDB: the floor for a job that needs no Python for each record."""

from pathlib import Path
from typing import Any

import duckdb

from benchmarks.field.workloads import Work

_LINES = (
    "read_csv($files, columns={'line': 'VARCHAR'}, header=false, delim='\t', quote='', auto_detect=false)"
)


class Duck:
    def start(self, cores: int) -> Any:
        self.database = duckdb.connect(config={"threads": cores, "autoinstall_known_extensions": False})
        return self.database

    def wordcount(self, work: Work) -> Any:
        found = f"SELECT unnest(string_split(lower(line), ' ')) AS word FROM {_LINES}"
        return self._dict(f"SELECT word, count(*) FROM ({found}) GROUP BY word", files=work.files("text"))

    def median(self, work: Work) -> Any:
        query = 'SELECT "user", median(cents) FROM read_csv($files) GROUP BY 1'
        return self._dict(query, files=work.files("sales"))

    def sort(self, work: Work) -> Path:
        work.out.mkdir()
        self.database.execute(
            f"COPY (FROM {_LINES} ORDER BY line[:10]) TO $out (HEADER false, DELIMITER '\t', QUOTE '')",
            {"files": work.files("records"), "out": str(work.out / "sorted.csv")},
        )
        return work.out

    def join(self, work: Work) -> Any:
        joined = 'read_csv($sales) AS s JOIN read_csv($users, header=true) AS u USING ("user")'
        query = f"SELECT segment, sum(cents) FROM {joined} GROUP BY segment"
        return self._dict(query, sales=work.files("sales"), users=work.files("users"))

    def _dict(self, query: str, **parameters: list[str]) -> dict[Any, Any]:
        return dict(self.database.execute(query, parameters).fetchall())
