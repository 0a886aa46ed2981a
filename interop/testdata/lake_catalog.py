"""Writes media.photos through the catalog "prod", and prints the id of its first snapshot."""
import os

import pyarrow as pa
from pyiceberg.catalog import load_catalog


def rows(*all):
    return pa.table({"path": [f"{name}.txt" for name, _, _ in all], "content": [f"{name} {text}".encode() for name, text, _ in all],
                     "label": [label for _, _, label in all]})


catalog = load_catalog("prod")
catalog.create_namespace("media")
first = rows(("a", "one", "cat"), ("b", "one", "cat"), ("c", "one", "dog"))
catalog.create_table("media.dropped", first.schema).append(first)
catalog.drop_table("media.dropped")
table = catalog.create_table("media.photos", first.schema)
with table.update_spec() as spec:
    spec.add_identity("label")
table.append(first)
print(table.current_snapshot().snapshot_id, flush=True)
table.overwrite(rows(("a", "two", "cat")), "label = 'cat'")
os._exit(0)  # Arrow's threads can abort an orderly exit
