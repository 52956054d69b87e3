"""Takes one measurement in a process of its own: `probe.py MODULE.FUNCTION FOLDER [JSON ARGUMENT ...]`."""

import importlib
import json
import sys
from pathlib import Path

if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    measure = getattr(importlib.import_module(module), function)
    print(json.dumps(measure(Path(sys.argv[2]), *map(json.loads, sys.argv[3:]))))
