"""hubcommit.py OUT SHARDS ROWS LAYOUT: writes shards of ROWS images of 110 KB. Image N has the class N mod 10.

The layout "chunked" is that of datasets 5.0, "snappy" that of its older releases, and "pyarrow"
that of pyarrow's defaults, in which up to 1,024 images are one snappy page.
"""

import json
import os
import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq

out, shards, rows, layout = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": [f"class{i}" for i in range(10)]}}
options = {
    "chunked": dict(row_group_size=900, compression="none", use_dictionary=["label"], write_page_index=True, use_content_defined_chunking=True),
    "snappy": dict(row_group_size=100),
    "pyarrow": dict(),
}[layout]
rng = random.Random(1)
os.makedirs(f"{out}/data")
for shard in range(shards):
    numbers = range(shard * rows, (shard + 1) * rows)
    table = pa.table(
        {"image": [{"bytes": b"\xff\xd8\xff" + rng.randbytes(110_000), "path": f"{n}.jpg"} for n in numbers], "label": [n % 10 for n in numbers]},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pq.write_table(table, f"{out}/data/train-{shard:05d}-of-{shards:05d}.parquet", **options)
