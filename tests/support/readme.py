"""The README's example and commands, for the tests that run them as written."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_PAGE = (ROOT / "README.md").read_text()

EXAMPLE = re.search(r"(?s)```python\n(.*?)```", _PAGE)[1]
FROM_A_CLONE, ON_A_CLUSTER = (block.splitlines() for block in re.findall(r"(?s)```sh\n(.*?)```", _PAGE))
