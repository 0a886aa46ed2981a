"""read.py READER: reads a JSON list of sources on standard input, and prints what READER finds in each."""

import base64
import hashlib
import json
import os
import sys

import pyarrow as pa

TREE_COLUMNS = "path raw_path mode uid gid length mtime mtime_nanos link_target xattrs file".split()


def with_pyarrow():
    import pyarrow.parquet as pq
    import pyarrow.parquet.encryption as pe

    def read(source):
        if source["Only"]:
            return pq.read_table(source["Path"], filters=[("path", "in", source["Only"])])
        keys = None
        if source["FooterKey"]:
            prefix = source["AADPrefix"].encode() or None
            keys = pe.create_decryption_properties(base64.b64decode(source["FooterKey"]), aad_prefix=prefix)
        table = pq.ParquetFile(source["Path"], decryption_properties=keys, page_checksum_verification=True).read()
        table.validate(full=True)
        return table

    return read


def with_duckdb():
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False})

    def read(source):
        path = source["Path"]
        rows = db.read_parquet(path + "/*.parquet" if os.path.isdir(path) else path)
        if source["Only"]:
            rows = rows.filter(duckdb.ColumnExpression("path").isin(*map(duckdb.ConstantExpression, source["Only"])))
        return rows.to_arrow_table()

    return read


def with_polars():
    import polars

    def read(source):
        rows = polars.scan_parquet(source["Path"])
        if source["Only"]:
            rows = rows.filter(polars.col("path").is_in(source["Only"]))
        return rows.collect().to_arrow()

    return read


def with_spark():
    from localspark import session

    spark = session()

    def read(source):
        rows = spark.read.parquet(source["Path"])
        return (rows.where(rows.path.isin(source["Only"])) if source["Only"] else rows).toArrow()

    return read


def text(data):
    return None if data is None else base64.b64encode(data).decode()


def entries(table):
    table = table.select(TREE_COLUMNS)
    table = table.set_column(TREE_COLUMNS.index("mtime"), "mtime", table["mtime"].cast(pa.int64()))
    for row in table.to_pylist():
        file = row["file"] or {}
        # Polars has no map type, and gives a list of structs.
        pairs = [pair.values() if isinstance(pair, dict) else pair for pair in row["xattrs"] or []]
        yield {
            "Path": row["path"],
            "RawPath": text(row["raw_path"]),
            "Mode": row["mode"],
            "UID": row["uid"],
            "GID": row["gid"],
            "Length": row["length"],
            "Mtime": row["mtime"] * 1000 + row["mtime_nanos"],
            "Target": text(row["link_target"]),
            "Xattrs": {name: text(value) for name, value in pairs} or None,
            "Checksum": file.get("checksum"),
            "Inline": None if file.get("inline") is None else hashlib.sha256(file["inline"]).hexdigest(),
        }


def describe(table):
    """Drops "large_" from types: that comes from a footer key of Arrow, not from the Parquet schema."""
    is_tree = table.column_names[: len(TREE_COLUMNS)] == TREE_COLUMNS
    others = table.column_names[len(TREE_COLUMNS) :] if is_tree else table.column_names
    return {
        "Entries": list(entries(table)) if is_tree else None,
        "Columns": {name: [f"{value.type} {value}".replace("large_", "") for value in table[name]] for name in others},
    }


def attempt(read, source):
    try:
        return describe(read(source))
    except BaseException as error:  # a panic in Polars is no Exception
        return {"Error": f"{type(error).__name__}: {error}"}


read = globals()["with_" + sys.argv[1]]()
json.dump([attempt(read, source) for source in json.load(sys.stdin)], sys.stdout)
