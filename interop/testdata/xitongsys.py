"""Prints the rows of a table as pyarrow reads them, as JSON."""

import json
import sys

import pyarrow.parquet as pq

json.dump(pq.read_table(sys.argv[1]).to_pylist(), sys.stdout, default=bytes.decode)
