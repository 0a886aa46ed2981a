"""lake_schema.py delta|iceberg DIR PLAIN: writes a table whose files have different schemas, and
its rows under the table's schema as the Parquet file PLAIN. It prints the table's SOURCE.
"""
import datetime, decimal, json, os, sys

import pyarrow as pa
import pyarrow.parquet as pq

kind, root, plain = sys.argv[1:]
DAY = datetime.date(2024, 3, 1)


def struct(**fields):
    return pa.struct(list(fields.items()))


def old_rows(tag):
    """Nulls and empty lists at each level."""
    parts = [None, [], [None, {"n": 1, "deep": None}, {"n": None, "deep": {"xs": [1, None, 3], "gone": 1}}]]
    return [{"path": f"{tag}{i}.txt", "content": f"{tag}{i}".encode(), "count": i - 1, "price": i + 1, "ratio": 0.1 * i, "day": DAY,
             "doc": None if i == 1 else {"full": b"\xff" + tag.encode()}, "parts": part, "tags": [("k", {"n": i}), ("l", None)],
             "replaced": None if i == 0 else {"before": i}} for i, part in enumerate(parts)]


def new_row():
    return {"path": "new.txt", "content": b"new", "count": 1 << 40, "price": decimal.Decimal("2.00"), "doc": {"full": b"\xfe", "thumb": b"\xfd"},
            "parts": [{"n": 2, "blob": b"\xfc", "deep": {"xs": [], "more": ["x"]}}], "later": {"pages": [b"\xfb"]}}


def schema(whole, price, ratio, day, is_new):
    new = lambda **fields: fields if is_new else {}
    deep = struct(xs=pa.list_(whole), **(new(more=pa.list_(pa.string())) or {"gone": pa.int32()}))
    return pa.schema(list({
        "path": pa.string(), "content": pa.binary(), "count": whole, "price": price, "ratio": ratio, "day": day,
        "doc": struct(full=pa.binary(), **new(thumb=pa.binary())),
        "parts": pa.list_(struct(n=whole, deep=deep, **new(blob=pa.binary()))),
        "tags": pa.map_(pa.string(), struct(n=whole, **new(note=pa.string()))),
        "replaced": struct(**(new(after=pa.string()) or {"before": pa.int32()})),
        **new(later=struct(pages=pa.list_(pa.binary()))),
    }.items()))


def delta():
    """deltalake cannot widen a type, so the log is written here."""
    from deltalake import Schema

    table = schema(pa.int64(), pa.decimal128(22, 2), pa.float64(), pa.timestamp("us"), True)
    first = pa.Table.from_pylist(old_rows("a"), schema(pa.int16(), pa.int32(), pa.float32(), pa.date32(), False))
    second = pa.Table.from_pylist(old_rows("b"), schema(pa.int32(), pa.decimal128(5, 1), pa.float32(), pa.date32(), False))
    second = second.set_column(0, "path", second["path"].cast(pa.binary())).set_column(1, "content", second["content"].cast(pa.string()))
    second = second.set_column(5, "day", second["day"].cast(pa.timestamp("ns")))
    files = [first, second, pa.Table.from_pylist([new_row()], table)]
    options = [{"use_compliant_nested_type": False}, {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True}, {}]
    os.makedirs(f"{root}/_delta_log")
    features = ["typeWidening", "timestampNtz"]
    actions = [{"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}},
               {"metaData": {"schemaString": Schema.from_arrow(table).to_json()}}]
    for i, file in enumerate(files):
        pq.write_table(file.select(file.column_names[::-1]), f"{root}/{i}.parquet", row_group_size=2, **options[i])
        actions.append({"add": {"path": f"{i}.parquet"}})
    with open(f"{root}/_delta_log/{0:020}.json", "w") as log:
        log.writelines(json.dumps(action) + "\n" for action in actions)

    def cast(file, field):
        if field.name not in file.column_names:
            return pa.nulls(len(file), field.type)
        return file[field.name].cast(field.type)

    return root, pa.concat_tables(pa.table([cast(file, field) for field in table], table) for file in files)


def iceberg():
    from pyiceberg import types as t
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=root)
    catalog.create_namespace("n")
    old = schema(pa.int32(), pa.decimal128(5, 2), pa.float32(), pa.date32(), False)
    table = catalog.create_table("n.t", old, location=root)
    table.append(pa.Table.from_pylist(old_rows("a"), old))
    new = schema(pa.int64(), pa.decimal128(22, 2), pa.float64(), pa.date32(), True)
    with table.update_schema() as update:
        update.union_by_name(new)
    with table.update_schema() as update:
        update.delete_column("replaced.before").delete_column("parts.element.deep.gone")
    table.append(pa.Table.from_pylist([new_row()], new))
    return table.metadata_location, table.scan().to_arrow()


source, rows = {"delta": delta, "iceberg": iceberg}[kind]()
pq.write_table(rows, plain, store_schema=False)
print(source, flush=True)
os._exit(0)  # Arrow's threads can abort an orderly exit
