"""pyarrow's and DuckDB's side of the benchmarks: runs one job and prints its milliseconds."""

import json
import os
import random
import sys
import time
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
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


def dataset(out, rows, image_size, shards):
    """Labelled images with shuffled names, in shards as `datasets` writes them."""
    rows, size, shards, rng = int(rows), int(image_size), int(shards), random.Random(1)
    features = {
        "image": {"_type": "Image"},
        "label": {"_type": "ClassLabel", "names": [f"class{i}" for i in range(10)]},
        "caption": {"_type": "Value", "dtype": "string"},
    }
    shuffled, join, count = pc.sort_indices(pc.random(rows, initializer=1)).cast(pa.int64()), pc.binary_join_element_wise, rows // shards
    os.makedirs(f"{out}/data")
    for shard in range(shards):
        numbers = shuffled.slice(shard * count, count)
        digits = numbers.cast(pa.string())
        noise = pa.Array.from_buffers(pa.binary(size), count, [None, pa.py_buffer(rng.randbytes(count * size))])
        image = [join(b"\xff\xd8\xff", noise.cast(pa.binary()), b""), join(pc.utf8_lpad(digits, 8, "0"), ".jpg", "")]
        table = pa.table({
            "image": pa.StructArray.from_arrays(image, ["bytes", "path"]),
            "label": pc.utf8_slice_codeunits(digits, -1).cast(pa.int64()),
            "caption": join("a picture of number ", digits, ""),
        }, metadata={"huggingface": json.dumps({"info": {"features": features}})})
        pq.write_table(table, f"{out}/data/train-{shard:05d}-of-{shards:05d}.parquet", row_group_size=100)


def add_column(folder, out):
    os.environ.update(HF_HOME=out, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    import datasets

    global start
    start = time.perf_counter()  # importing it takes seconds
    rows = datasets.load_dataset(folder, split="train")
    rows.add_column("score", [0.5] * len(rows)).to_parquet(f"{out}/edited.parquet")
    os.sync()


def query(folder, name):
    [(image,)] = duckdb.execute("select image.bytes from read_parquet(?) where image.path = ?", [f"{folder}/data/*.parquet", name]).fetchall()
    assert image


pa.array([b""])  # the first array imports pandas, if it is installed
start = time.perf_counter()
{"write": write, "values": values, "extract": extract, "dataset": dataset, "query": query, "add_column": add_column}[sys.argv[1]](*sys.argv[2:])
print((time.perf_counter() - start) * 1000)
