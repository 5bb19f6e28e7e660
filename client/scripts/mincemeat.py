#!/usr/bin/env python3
"""The `mincemeat.py` command.

Python puts a command's folder first on its path. So this file, and not the package, is what `import
mincemeat` finds here and in every command installed beside it. It hands its place to the package.
"""

import os
import runpy
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

here = os.path.dirname(os.path.realpath(__file__))
spec = PathFinder.find_spec("mincemeat", [path for path in sys.path if os.path.realpath(path) != here])
sys.modules["mincemeat"] = module_from_spec(spec)
spec.loader.exec_module(sys.modules["mincemeat"])

if __name__ == "__main__":
    runpy.run_module("mincemeat", run_name="__main__")
