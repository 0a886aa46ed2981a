"""typed.py OUT ROWS required|optional: writes a table of files with columns of every type beside them.

Row N holds "file N". The last argument is for the columns that have no nulls.
"""

import datetime
import decimal
import sys

import pyarrow as pa
import pyarrow.parquet as pq

rows = range(int(sys.argv[2]))
start = datetime.datetime(2020, 1, 1)
point = pa.struct([pa.field("x", pa.float64(), nullable=False), ("tags", pa.list_(pa.string()))])
kinds = {
    "flag": (pa.bool_(), lambda n: n % 3 == 0),
    "small": (pa.int8(), lambda n: n % 200 - 100),
    "unsigned": (pa.uint64(), lambda n: 2**64 - 1 - n),
    "single": (pa.float32(), lambda n: [0.0, -0.0, float("nan"), float("-inf"), n / 7][n % 5]),
    "double": (pa.float64(), lambda n: [0.0, -0.0, float("nan"), float("inf"), n / 7][n % 5]),
    "price": (pa.decimal128(20, 3), lambda n: decimal.Decimal(n - 50) / 8),
    "day": (pa.date32(), lambda n: start.date() + datetime.timedelta(days=n)),
    "int96": (pa.timestamp("ns"), lambda n: start + datetime.timedelta(hours=n, microseconds=n)),
    "fixed": (pa.binary(3), lambda n: n.to_bytes(3, "big")),
    "label": (pa.string(), lambda n: ["cat", "dog", ""][n % 3]),
    "length": (pa.string(), lambda n: f"{n} cm"),
    "matrix": (pa.list_(pa.list_(pa.int32())), lambda n: [[n, None], [], None, [1]][: n % 5]),
    "flags": (pa.list_(pa.bool_()), lambda n: [i % 3 == 0 for i in range(n % 20)]),
    "point": (point, lambda n: {"x": n / 3, "tags": ["a", None, "b"][: n % 4]}),
    "counts": (pa.map_(pa.string(), pa.int64()), lambda n: [(f"k{i}", i or None) for i in range(n % 3)]),
}
fields = [pa.field("name", pa.string()), pa.field("data", pa.binary()), pa.field("nothing", pa.string())]
columns = [[f"d{n % 7}/{n}.txt" for n in rows], [b"file %d" % n for n in rows], [None for _ in rows]]
for name, (kind, value) in kinds.items():
    fields += [pa.field(name, kind), pa.field("full_" + name, kind, nullable=sys.argv[3] == "optional")]
    columns += [[None if n % 11 == 0 else value(n) for n in rows], [value(n) for n in rows]]
table = pa.table(columns, schema=pa.schema(fields))
pq.write_table(table, sys.argv[1], use_deprecated_int96_timestamps=True, store_schema=False, row_group_size=100, max_rows_per_page=16)
