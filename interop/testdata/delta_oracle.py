"""delta_oracle.py create ROOT KIND...: writes a Delta table of each kind, with the same rows.
delta_oracle.py read TABLE...: prints each one's versions and change feed, as deltalake reads them.
delta_oracle.py append|delete TABLE NAME...: commits once for each name, as another writer.
"""
import json, os, struct, sys, zlib

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake

SCHEMA = pa.schema([("path", pa.string()), ("label", pa.string()), ("content", pa.binary()), ("score", pa.int64()),
                    ("about", pa.struct([("tags", pa.list_(pa.string()))]))])
ROWS = [("a", "cat"), ("gone", "cat"), ("b", "cat"), ("c", "cat"), ("d", "dog"), ("e", "x/y %")]


def rows(named, schema=SCHEMA):
    return pa.Table.from_pylist([{"path": name, "label": label, "content": name.encode() * 3, "score": ord(name[0]), "about": {"tags": [name]}}
                                 for name, label in named], schema)


def by_deltalake(path, kind):
    schema = SCHEMA.set(3, SCHEMA.field(3).with_nullable("not-null" not in kind))
    properties = {"feed": {"delta.enableChangeDataFeed": "true"}, "append-only": {"delta.appendOnly": "true"}}
    options = {"partition_by": ["label"] if "partitioned" in kind else None, "configuration": properties.get(kind.split("+")[-1])}
    if "empty" in kind:
        DeltaTable.create(path, schema, **options)
        return
    write_deltalake(path, rows([row for row in ROWS if row[0] != "gone"], schema), **options)
    DeltaTable(path).create_checkpoint()


def by_hand(path, kind):
    """deltalake writes neither column mapping nor deletion vectors. Like Spark, this stores every column as optional."""
    mode = "id" if "id" in kind else "name" if "mapped" in kind else "none"
    ids = {name: i + 1 for i, name in enumerate([*SCHEMA.names, "tags"])}
    physical = lambda name: name if mode == "none" else f"col-{ids[name]}"
    stored = lambda name, type: pa.field(physical(name), type, metadata=None if mode == "none" else {"PARQUET:field_id": str(ids[name])})

    def field(name, type):
        mapping = {"delta.columnMapping.id": ids[name], "delta.columnMapping.physicalName": physical(name)}
        return {"name": name, "type": type, "nullable": name != "score" or "not-null" not in kind, "metadata": {} if mode == "none" else mapping}

    tags = field("tags", {"type": "array", "elementType": "string", "containsNull": True})
    types = ["string", "string", "binary", "long", {"type": "struct", "fields": [tags]}]
    features = ["deletionVectors"] + ["columnMapping"] * (mode != "none")
    properties = {"delta.enableChangeDataFeed": str("feed" in kind).lower(), "delta.enableInCommitTimestamps": "true"}
    if mode != "none":
        properties |= {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": str(len(ids))}
    actions = [
        {"commitInfo": {"inCommitTimestamp": 1}},
        {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features,
                      "writerFeatures": features + ["changeDataFeed", "inCommitTimestamp"]}},
        {"metaData": {"id": "1", "format": {"provider": "parquet", "options": {}}, "partitionColumns": ["label"], "configuration": properties,
                      "schemaString": json.dumps({"type": "struct", "fields": list(map(field, SCHEMA.names, types))})}},
    ]
    os.makedirs(f"{path}/_delta_log")
    for i, label in enumerate(["cat", "dog", "x/y %"]):
        part = rows([row for row in ROWS if row[1] == label])
        about = pa.StructArray.from_arrays([part["about"].combine_chunks().field(0)], fields=[stored("tags", pa.list_(pa.string()))])
        columns = {"path": part["path"], "content": part["content"], "score": part["score"], "about": about}
        pq.write_table(pa.table(list(columns.values()), pa.schema(stored(name, c.type) for name, c in columns.items())), f"{path}/part {i}.parquet")
        actions.append({"add": {"path": f"part%20{i}.parquet", "partitionValues": {physical("label"): label}, "modificationTime": 1, "dataChange": True,
                                "size": os.path.getsize(f"{path}/part {i}.parquet"), "stats": json.dumps({"numRecords": len(part)})}})
    # A bitmap with only row 1, in the file whose UUID is all zeros.
    vector = struct.pack("<IQIIIHHIH", 1681511377, 1, 0, 12346, 1, 0, 0, 16, 1)
    with open(f"{path}/deletion_vector_00000000-0000-0000-0000-000000000000.bin", "wb") as file:
        file.write(struct.pack(">BI", 1, len(vector)) + vector + struct.pack(">I", zlib.crc32(vector)))
    actions[3]["add"]["deletionVector"] = {"storageType": "u", "pathOrInlineDv": "0" * 20, "offset": 1, "sizeInBytes": len(vector), "cardinality": 1}
    with open(f"{path}/_delta_log/{0:020}.json", "w") as log:
        log.writelines(json.dumps(action) + "\n" for action in actions)


def spell(table, *first):
    text = lambda value: value.decode() if isinstance(value, bytes) else " ".join(value["tags"]) if isinstance(value, dict) else str(value)
    names = [*first, *(name for name in table.column_names if not name.startswith("_"))]
    names.sort(key=lambda name: [*first, *SCHEMA.names, name].index(name))
    return sorted("|".join(text(row[name]) for name in names) for row in table.to_pylist())


def read(path):
    def query(version, condition="true"):
        return pa.table(QueryBuilder().register("t", DeltaTable(path, version=version)).execute(f"select * from t where {condition}").read_all())

    table = DeltaTable(path)
    newest = query(table.version())
    for row in newest.to_pylist():  # statistics must not hide a row
        assert row["score"] is None or len(query(table.version(), f"path = '{row['path']}' and score = {row['score']}")) > 0, row
    feed = None
    if table.metadata().configuration.get("delta.enableChangeDataFeed") == "true":
        feed = spell(pa.table(table.load_cdf(starting_version=1).read_all()), "_commit_version", "_change_type")
    return {"versions": [spell(query(v)) for v in range(table.version() + 1)], "feed": feed}


command, first, *rest = sys.argv[1:]
if command == "create":
    for kind in rest:
        (by_hand if "vectors" in kind else by_deltalake)(f"{first}/{kind}", kind)
elif command == "read":
    print(json.dumps([read(path) for path in [first, *rest]]), flush=True)
for name in rest if command == "append" else []:
    write_deltalake(first, rows([(name, "dog")]), mode="append")
for name in rest if command == "delete" else []:
    DeltaTable(first).delete(f"path = '{name}'")
os._exit(0)  # Arrow's threads can abort an orderly exit
