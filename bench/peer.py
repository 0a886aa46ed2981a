"""pyarrow's side of the benchmarks: runs one job and prints its milliseconds."""

import os
import random
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def write(folder, out, codec, group_rows, chunking):
    paths = sorted(
        os.path.join(parent, name)
        for parent, _, names in os.walk(folder)
        for name in names
    )
    table = pa.table({
        "path": [path[len(folder) + 1:] for path in paths],
        "content": pa.array([Path(path).read_bytes() for path in paths], pa.binary()),
    })
    pq.write_table(
        table,
        out,
        compression=codec,
        row_group_size=int(group_rows) or None,
        use_content_defined_chunking=chunking == "on",
    )
    with open(out, "rb") as written:
        os.fsync(written.fileno())


def values(path, count):
    table = pq.ParquetFile(path)
    choose = random.Random(1).randrange
    for _ in range(int(count)):
        group = table.read_row_group(choose(table.num_row_groups), columns=["content"])
        group["content"][choose(group.num_rows)].as_py()


def extract(path, folder):
    made = set()
    for batch in pq.ParquetFile(path).iter_batches(batch_size=100):
        for name, content in zip(batch["path"], batch["content"]):
            target = Path(folder, name.as_py())
            if target.parent not in made:
                target.parent.mkdir(parents=True, exist_ok=True)
                made.add(target.parent)
            target.write_bytes(content.as_buffer())


pa.array([b""])  # the first array imports pandas, if it is installed
start = time.perf_counter()
{"write": write, "values": values, "extract": extract}[sys.argv[1]](*sys.argv[2:])
print((time.perf_counter() - start) * 1000)
