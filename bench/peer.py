"""pyarrow's and DuckDB's side of the benchmarks: runs one job and prints its milliseconds."""

import json
import os
import random
import sys
import time
from pathlib import Path

import duckdb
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


def dataset(out, rows, image_size):
    """Labelled images with shuffled names, in 50 shards as `datasets` writes them."""
    rows, size, rng = int(rows), int(image_size), random.Random(1)
    features = {
        "image": {"_type": "Image"},
        "label": {"_type": "ClassLabel", "names": [f"class{i}" for i in range(10)]},
        "caption": {"_type": "Value", "dtype": "string"},
    }
    numbers = rng.sample(range(rows), rows)
    os.makedirs(f"{out}/data")
    for shard in range(50):
        part = numbers[shard * rows // 50:(shard + 1) * rows // 50]
        table = pa.table({
            "image": [{"bytes": b"\xff\xd8\xff" + rng.randbytes(size), "path": f"{n:08d}.jpg"} for n in part],
            "label": [n % 10 for n in part],
            "caption": [f"a picture of number {n}" for n in part],
        }, metadata={"huggingface": json.dumps({"info": {"features": features}})})
        pq.write_table(table, f"{out}/data/train-{shard:05d}-of-00050.parquet", row_group_size=100)


def query(folder, name):
    [(image,)] = duckdb.execute("select image.bytes from read_parquet(?) where image.path = ?", [f"{folder}/data/*.parquet", name]).fetchall()
    assert image


pa.array([b""])  # the first array imports pandas, if it is installed
start = time.perf_counter()
{"write": write, "values": values, "extract": extract, "dataset": dataset, "query": query}[sys.argv[1]](*sys.argv[2:])
print((time.perf_counter() - start) * 1000)
