"""largepages.py write DIR: writes a table in each of the ways that give large pages.
largepages.py check DIR: compares each NAME.edited, as pyarrow and DuckDB read it, with the rows in NAME.rows.
"""

import glob
import json
import random
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROWS = 120
rng = random.Random(1)


def image():
    """Noise, with some repeats for snappy to refer back to."""
    return b"".join(rng.randbytes(rng.randrange(4000)) + b"a header " * 20 for _ in range(6))


def write(folder):
    images = [None if row % 50 == 7 else image() for row in range(ROWS)]
    images[90] = images[3]
    table = pa.table(
        {
            "image": [{"bytes": value} for value in images],
            "frames": [[image(), None, image()][: row % 4] for row in range(ROWS)],
            "digests": pa.array([[rng.randbytes(400) for _ in range(24)] for _ in range(ROWS)], pa.list_(pa.binary(400))),
        }
    )
    large = dict(data_page_size=1 << 30, dictionary_pagesize_limit=1 << 30)
    for name, options in {
        "dictionary": dict(),
        "old-dictionary": dict(version="1.0"),
        "plain-with-crc": dict(use_dictionary=False, write_page_checksum=True, write_page_index=True),
        "v2": dict(use_dictionary=False, data_page_version="2.0", write_page_checksum=True),
        "uncompressed": dict(compression="none"),
    }.items():
        pq.write_table(table, f"{folder}/{name}.parquet", **large, **options)
    tags = [rng.randbytes(1000) for _ in range(100)]
    pq.write_table(table.append_column("tags", [[tags] * ROWS]), f"{folder}/repeats.parquet", **large)
    duckdb.from_arrow(table).write_parquet(f"{folder}/duckdb.parquet")


def check(folder):
    for edited in glob.glob(f"{folder}/*.edited"):
        name = edited.removesuffix(".edited")
        with open(f"{name}.rows") as rows:
            want = pq.ParquetFile(f"{name}.parquet").read().take(json.load(rows))
        assert pq.ParquetFile(edited, page_checksum_verification=True).read().equals(want), f"pyarrow: {edited}"
        assert pa.table(duckdb.read_parquet(edited)).cast(want.schema).equals(want), f"DuckDB: {edited}"
        print(edited)


{"write": write, "check": check}[sys.argv[1]](sys.argv[2])
