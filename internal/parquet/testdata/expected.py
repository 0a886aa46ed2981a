"""Prints expected.json: what pyarrow reads from the data folder of apache/parquet-testing.

    python expected.py DATA > DATA/expected.json
"""

import hashlib
import json
import pathlib
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe

LEFT_OUT = {
    "large_string_map.brotli.parquet",  # expands past 2 GB
    "incorrect_map_schema.parquet",  # pyarrow refuses it
}

# pyarrow takes a bare key only for a file that has no column keys.
FOOTER_KEYS = {
    "uniform_encryption.parquet.encrypted": b"0123456789012345",
    "aes256/uniform_encryption.parquet.encrypted": b"01234567890123456789012345678901",
}

BYTE_ARRAYS = (pa.binary(), pa.string(), pa.large_binary(), pa.large_string())


def byte_arrays(path, column):
    """Yields the byte-array columns at or below a field, outside lists and maps."""
    if pa.types.is_struct(column.type):
        for field, child in zip(column.type, column.flatten()):
            yield from byte_arrays(f"{path}.{field.name}", child)
    elif column.type in BYTE_ARRAYS:
        yield path, column


def summarise(column):
    values = column.cast(pa.large_binary()).drop_null().to_pylist()
    digest = hashlib.sha256()
    for value in values:
        digest.update(len(value).to_bytes(8, "little") + value)
    return {"values": len(values), "sha256": digest.hexdigest()}


def describe(folder, name):
    key = FOOTER_KEYS.get(name)
    decryption = pe.create_decryption_properties(key) if key else None
    table = pq.ParquetFile(folder / name, decryption_properties=decryption).read()
    columns = {}
    for field, top in zip(table.schema, table.columns):
        columns |= {path: summarise(column) for path, column in byte_arrays(field.name, top)}
    return {"rows": table.num_rows, "columns": columns}


def main(folder):
    names = ({path.name for path in folder.glob("*.parquet")} | FOOTER_KEYS.keys()) - LEFT_OUT
    lines = [f"{json.dumps(name)}: {json.dumps(describe(folder, name))}" for name in sorted(names)]
    print("{\n" + ",\n".join(lines) + "\n}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(pathlib.Path(sys.argv[1]))
