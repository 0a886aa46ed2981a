"""Writes small tables of many shapes into the working directory."""
import datetime
import json

import pyarrow as pa
import pyarrow.parquet as pq

binary, string = pa.binary(), pa.string()
hf = pa.struct([("bytes", binary), ("path", string)])


def write(name, columns, required=(), metadata=None, **options):
    schema = pa.schema([pa.field(k, v.type, k not in required) for k, v in columns.items()], metadata)
    pq.write_table(pa.table(columns, schema), name + ".parquet", **options)


def image(data, path=None):
    return {"bytes": data, "path": path}


n = 12
write("mixed", {
    "score": pa.array([i / 4 if i % 5 else None for i in range(n)]),
    "path": pa.array([f"d{i % 2}/f{i}.txt" for i in range(n)]),
    "ok": pa.array([i % 3 == 0 for i in range(n)]),
    "data": pa.array([b"text %d\n" % i for i in range(n)]),
    "boxes": pa.array([[{"xy": [i, j], "tag": f"t{j}"} for j in range(i % 3)] for i in range(n)]),
    "counts": pa.array([[("k", i)] if i % 2 else None for i in range(n)], pa.map_(string, pa.int32())),
    "length": pa.array([len(b"text %d\n" % i) for i in range(n)], pa.int32()),
    "mtime": pa.array([datetime.datetime(2020, 1, 1 + i) for i in range(n)], pa.timestamp("ms")),
}, metadata={"note": "kept"}, row_group_size=5)

write("required_group", {
    "name": pa.array(["a", "b", "c"]),
    "file": pa.array([{"inline": b"A", "content_type": "image/png"}, {}, {"inline": b""}],
                     pa.struct([("inline", binary), ("content_type", string)])),
    "thumb": pa.array([{"inline": b"a"}, {"inline": b"b"}, {}], pa.struct([("inline", binary)])),
}, required=["name", "file", "thumb"])

reordered = pa.struct([("inline", binary), ("size", pa.int64()), ("content_type", string), ("uri", string)])
open("side car.txt", "w").write("outside")
write("reordered", {"file": pa.array(
    [{"inline": b"A", "content_type": "image/png"}, {"uri": "side%20car.txt", "size": 3}, None, {"inline": b"%PDF-1.4\n"}], reordered)})

write("map", {
    "name": pa.array(["doc", None, "none"]),
    "parts": pa.array([[("a/b", {"inline": b"1"}), ("gone", None), ("c.txt", {"inline": b"2"})], [("k", {"inline": b"3"})], []],
                      pa.map_(string, pa.struct([("inline", binary)]))),
})

write("deep", {"book": pa.array([
    {"name": "b0", "chapters": [{"name": "intro", "pages": [b"p0", None, b"p2"]}, {"pages": [b"q0"]}]},
    None,
    {"chapters": [None, {"pages": []}, {"pages": [b"r0", b"r1"]}]},
], pa.struct([("name", string), ("chapters", pa.list_(pa.struct([("name", string), ("pages", pa.list_(binary))])))]))},
    compression="zstd")

write("attachments", {
    "id": pa.array([7, 8]),
    "items": pa.array([[{"FileName": "x.txt", "blob": b"x", "note": "first"}, {"blob": b"y"}], [{"FileName": "000000", "blob": b"z"}]],
                      pa.list_(pa.struct([("FileName", string), ("blob", binary), ("note", string)]))),
})

features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": ["a/b", "cat"]}}
write("labelled", {
    "image": pa.array([image(b"1", "metadata.jsonl"), image(b"%PDF-1.4\n"), image(b"3", "x/y.png")], hf),
    "label": pa.array([0, 1, None]),
    "file_name": pa.array([None, None, "other"]),
}, metadata={"huggingface": json.dumps({"info": {"features": features}})})

write("required_label", {"path": pa.array(["a", "b"]), "data": pa.array([b"A", b"B"]), "label": pa.array([1, 2])}, required=["label"])
write("required_pair", {"path": pa.array(["a"]), "left": pa.array([b"L"]), "right": pa.array([b"R"])}, required=["left", "right"])
write("fixed", {"path": pa.array(["a"]), "data": pa.array([b"1234"], pa.binary(4))})
write("text", {"path": pa.array(["a.txt", "b.txt"]), "content": pa.array(["é\n", "b\n"])})
write("absolute", {"image": pa.array([image(None, "/nonexistent/pics/a.png"), image(None, "/nonexistent/pics/b.png")], hf)})
write("numbers", {"n": pa.array([1])})
