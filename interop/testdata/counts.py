"""Writes a table of three shards or, given queries on standard input, answers them with DuckDB."""

import datetime
import decimal
import json
import os
import random
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

CLASSES = ["cat", "dog", "it's"]
rng = random.Random(3)


def write(shard, rows):
    def column(choose, kind=None):
        return pa.array([None if rng.random() < 0.1 else choose() for _ in range(rows)], kind)

    columns = {
        "image": [{"bytes": b"x", "path": f"{shard}{row:04}.jpg"} for row in range(rows)],
        "label": column(lambda: rng.choice([0, 0, 1, 2, -1])),
        "caption": column(lambda: f"{rng.choice(['Été', 'winter'])} {rng.random()}"),
        "my source": column(lambda: rng.choice(["web", "", "a 'b' and c", "null"])),
        "ok": column(lambda: rng.random() < 0.3),
        "stars": column(lambda: rng.randrange(-2, 5), pa.int8()),
        "width": column(lambda: rng.randrange(4_000_000_000), pa.uint32()),
        "single": column(lambda: rng.randrange(11) / 10, pa.float32()),
        "double": column(lambda: rng.choice([rng.gauss(0, 0.003)] * 20 + [float("nan"), float("inf"), -float("inf")])),
        "price": column(lambda: decimal.Decimal(rng.randrange(-100, 300)) / 100, pa.decimal128(9, 2)),
        "day": column(lambda: datetime.date(2024, 2, rng.randrange(26, 30))),
        "camera": column(lambda: {"iso": rng.choice([100, 200, None])}),
    }
    if shard == 2:
        columns["late"] = column(lambda: rng.choice("ab"))
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": CLASSES}}
    table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, f"repo/train-{shard:05}-of-00003.parquet", row_group_size=100)


queries = sys.stdin.read()
if not queries:
    os.mkdir("repo")
    for shard in range(3):
        write(shard, 400)
else:
    duckdb.execute(
        "create table t as select * replace (case when label >= 0 then ?[label + 1] else label::text end as label), image.path as file_name "
        "from read_parquet('repo/*.parquet', union_by_name = true)",
        [CLASSES],
    )
    print(json.dumps([str(duckdb.execute(query).fetchone()[0]) for query in json.loads(queries)]))
