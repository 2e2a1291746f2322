"""Usage: log_schema.py LOG... Checks each line against the schema, which must name its fields."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

schema = json.loads((Path(__file__).parents[2] / "docs/log.schema.json").read_text())
Draft202012Validator.check_schema(schema)
validator = Draft202012Validator(schema | {"additionalProperties": False})
lines = [line for path in sys.argv[1:] for line in Path(path).read_bytes().splitlines()]
for line in lines:
    for error in validator.iter_errors(json.loads(line.decode("utf-8"))):
        sys.exit(f"{error.message}\nin {line!r}")
print(f"{len(lines)} records are valid")
