"""lake_history.py delta|iceberg DIR SEED: writes a random history, and prints what each version holds.

lake_history.py wide DIR FILES: writes a Delta table of many data files, with only a checkpoint.
"""
import json, os, random, sys

import pyarrow as pa

kind, root, number = sys.argv[1], sys.argv[2], int(sys.argv[3])
rng = random.Random(number)
FOLDERS = {"cat": "cat", "a/b %": "a%2Fb %25", None: "__HIVE_DEFAULT_PARTITION__"}
PLAIN = pa.schema([("path", pa.string()), ("content", pa.binary()), ("label", pa.string())])
serial = 0


def rows(schema, reused=()):
    global serial
    made = []
    for path in list(reused) + [None] * rng.randint(1, 4):
        serial += 1
        values = [path or f"f{serial}.txt", f"content {serial}".encode(), rng.choice(list(FOLDERS))]
        made.append(dict(zip(schema.names, values + ["more"] * len(schema))))
    return pa.Table.from_pylist(made, schema)


def version(name, table):
    path, content, label = (table.column(i).to_pylist() for i in range(3))
    files = {f"label={FOLDERS[l]}/{p}": c.decode() for p, c, l in zip(path, content, label)}
    assert len(files) == len(path)
    return {"id": str(name), "column": table.schema.names[1], "files": files}


def steps(*names):
    return rng.sample(names * 2, 2 * len(names))


def delta():
    from deltalake import DeltaTable, Field, write_deltalake

    write_deltalake(root, rows(PLAIN), partition_by=["label"])
    for i, step in enumerate(steps("append", "overwrite", "delete", "merge", "compact", "add", "checkpoint", "restore")):
        table = DeltaTable(root)
        now = table.to_pyarrow_table()
        some = now["path"].to_pylist()[:1]
        if step in ("append", "overwrite"):
            write_deltalake(root, rows(now.schema), mode=step)
        elif step == "delete" and some:
            table.delete(f"path = '{some[0]}'")
        elif step == "merge":
            table.merge(rows(now.schema, some), "s.path = t.path", "s", "t").when_matched_update_all().when_not_matched_insert_all().execute()
        elif step == "compact":
            table.optimize.compact()
        elif step == "add":
            table.alter.add_columns(Field(f"extra{i}", "string"))
        elif step == "checkpoint":
            table.create_checkpoint()
        elif step == "restore" and table.version() > 0:
            table.restore(rng.randrange(table.version()))
    return [version(v, DeltaTable(root, version=v).to_pyarrow_table()) for v in range(DeltaTable(root).version() + 1)]


def iceberg():
    from pyiceberg.catalog.sql import SqlCatalog
    from pyiceberg.expressions import EqualTo
    from pyiceberg.types import StringType

    catalog = SqlCatalog("test", uri="sqlite:///:memory:", warehouse=root)
    catalog.create_namespace("n")
    table = catalog.create_table("n.t", PLAIN, location=root)
    with table.update_spec() as spec:
        spec.add_identity("label")
    table.append(rows(PLAIN))
    for i, step in enumerate(steps("append", "overwrite", "delete", "merge", "compact", "add", "rename", "rollback")):
        now = table.scan().to_arrow()
        names = [field.name for field in table.schema().fields]
        schema = pa.schema([(name, pa.binary() if n == 1 else pa.string()) for n, name in enumerate(names)])
        some = now["path"].to_pylist()[:1]
        if step in ("append", "overwrite"):
            getattr(table, step)(rows(schema))
        elif step == "delete" and some:
            table.delete(EqualTo("path", some[0]))
        elif step == "merge" and some:
            table.overwrite(rows(schema, some), EqualTo("path", some[0]))
        elif step == "compact" and some:
            table.overwrite(now.cast(schema))
        elif step == "add":
            table.update_schema().add_column(f"extra{i}", StringType()).commit()
        elif step == "rename":
            table.update_schema().rename_column(names[1], f"content{i}").commit()
        elif step == "rollback" and table.current_snapshot().parent_snapshot_id:
            table.manage_snapshots().rollback_to_snapshot(table.current_snapshot().parent_snapshot_id).commit()
    past = [version(s.snapshot_id, table.scan(snapshot_id=s.snapshot_id).to_arrow()) for s in table.snapshots()]
    return past + [version("", table.scan().to_arrow())]


def wide():
    """Only the first file exists, so a reader fails if it opens another."""
    from deltalake import DeltaTable, write_deltalake

    write_deltalake(root, pa.table({"path": ["a"], "content": [b"a"], "label": ["cat"]}), partition_by=["label"])
    with open(f"{root}/_delta_log/{1:020}.json", "w") as log:
        for i in range(1, number):
            add = {"path": f"label={i // 100}/part-{i:08}-8b7ad7ff-1bf1-4522-9b6b-da181d84a8d6.parquet", "size": 1000,
                   "partitionValues": {"label": str(i // 100)}, "modificationTime": 1, "dataChange": True}
            print(json.dumps({"add": add}), file=log)
    DeltaTable(root).create_checkpoint()
    for v in range(2):
        os.remove(f"{root}/_delta_log/{v:020}.json")


print(json.dumps({"delta": delta, "iceberg": iceberg, "wide": wide}[kind]()), flush=True)
os._exit(0)  # Arrow's threads can abort an orderly exit
