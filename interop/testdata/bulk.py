"""Runs `parquetfs edit`, and prints what other readers see beside what they should.
The argument is the project's testdata folder."""

import datetime
import glob
import json
import os
import pathlib
import shutil
import subprocess
import sys

import datasets
import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
from datasets import Array2D, ClassLabel, Dataset, Features, Image, List, Value

datasets.disable_progress_bars()
edits = pathlib.Path(sys.argv[1]) / "edits"
png = pq.read_table(edits / "fruit/data/test-00000-of-00001.parquet")["image"][0]["bytes"].as_py()
results = {}


def edit(*args):
    return subprocess.run(["parquetfs", "edit", *args], capture_output=True, text=True)


def must_edit(*args):
    done = edit(*args)
    assert done.returncode == 0, done.stderr


def named(feature, value):
    """A class is its name, and an image its path."""
    if value is None:
        return None
    if isinstance(feature, ClassLabel):
        return feature.int2str(value)
    if isinstance(feature, Image):
        return value["path"]
    if isinstance(feature, dict):
        return {key: named(inner, value[key]) for key, inner in feature.items()}
    return [named(feature.feature, item) for item in value] if isinstance(feature, List) else value


def load(repo):
    """Every reader must agree on each shard, and datasets must decode every row."""
    for shard in glob.glob(f"{repo}/data/*.parquet"):
        table = pq.read_table(shard)
        assert polars.read_parquet(shard).columns == table.column_names
        assert str(duckdb.read_parquet(shard).arrow().read_all().to_pylist()) == str(table.to_pylist()), shard
    loaded = datasets.load_dataset(os.path.abspath(repo), download_mode="force_redownload", verification_mode="all_checks")
    for split in loaded.values():
        list(split)
    return {str(name): [named(split.features, row) for row in split.data.to_pylist()] for name, split in loaded.items()}


def check(name, got, want):
    results[name] = {"got": repr(got), "want": repr(want)}


# Each file that can describe a dataset follows the same edit.
pathlib.Path("new/fig").mkdir(parents=True)
pathlib.Path("new/pear").mkdir()
pathlib.Path("new/fig/n0.png").write_bytes(png)
pathlib.Path("new/pear/n1.png").write_bytes(png)
pathlib.Path("values.jsonl").write_text(json.dumps({
    "file_name": "tr1.png", "n": 2**60, "x": 0.5, "ok": True, "on": "2024-03-01", "tags": ["a"], "box": {"at": [[1.5]], "s": "é"},
}))
values = {"n": 2**60, "x": 0.5, "ok": True, "on": datetime.datetime(2024, 3, 1), "tags": ["a"], "box": {"at": [[1.5]], "s": "é"}}
for case in ["fruit", "legacy-infos", "card-only-classes", "card-class-names", "stale-card", "override", "no-card"]:
    shutil.copytree(edits / (case if (edits / case).exists() else "fruit"), case)
    if case == "override":
        pathlib.Path(case, ".huggingface.yaml").write_text(pathlib.Path(case, "README.md").read_text().split("---")[1])
    if case == "no-card":
        os.remove("no-card/README.md")
    rows = load("fruit-model" if case == "stale-card" else case)
    if case == "fruit":
        shutil.copytree(case, "fruit-model")
    must_edit(case, "--rename-column", "caption=no", "--rename-class", "label:apple=plum", "--rename-class", "label:plum=yes: 007",
              "--from", "values.jsonl", "--add", "new", "--move-to", "held", "--where", "image.path like 'te%'")
    rows["train"] += [{"image": "n0.png", "label": "fig", "caption": None}, {"image": "n1.png", "label": "pear", "caption": None}]
    check(case, load(case), {new: [
        {"image": row["image"], "label": row["label"] if row["label"] in ["pear", "fig"] else "yes: 007", "no": row["caption"],
         **{key: value if row["image"] == "tr1.png" else None for key, value in values.items()}}
        for row in rows[old]] for old, new in [("train", "train"), ("test", "held")]})

# Types that only Arrow's copy of the schema tells apart, and classes inside lists.
features = Features({
    "image": Image(), "text": Value("large_string"), "pair": List(Value("float32"), length=2), "grid": Array2D((1, 2), "int16"),
    "objects": {"kind": List(ClassLabel(names=["a", "b", "c"]))}, "took": Value("duration[s]"),
})
row = {"image": {"bytes": png, "path": "0.png"}, "text": "t", "pair": [1, 2], "grid": [[3, 4]], "objects": {"kind": [0, 2, 1]}, "took": 5}
Dataset.from_list([row], features).to_parquet("types.parquet", batch_size=10)
must_edit("types.parquet", "--drop-column", "text", "--rename-column", "pair=two", "--rename-class", "objects.kind:a=c", "--set", "grid=[[5,6]]")
edited = Dataset.from_parquet("types.parquet")
features = Features({"image": Image(), "two": features["pair"], "grid": features["grid"], "objects": {"kind": List(ClassLabel(names=["b", "c"]))}, "took": features["took"]})
check("types", [edited.features, edited.remove_columns("image")[0]],
      [features, {"two": [1.0, 2.0], "grid": [[5, 6]], "objects": {"kind": [1, 1, 0]}, "took": datetime.timedelta(seconds=5)}])

refused = {"two=[1]": "two has 1 number, and needs 2", "two=NULL": "two needs 2 numbers, and cannot be null",
           "grid=[[1,2,3]]": "grid[0] has 3 numbers, and needs 2", "grid=[[1,null]]": "grid[0][1] cannot be null",
           'objects={"kind":[0,2]}': "objects.kind[1] takes the name or the number of one of its 2 classes"}
check("refused", {value: edit("types.parquet", "--set", value).stderr.split("does not fit: ")[-1].strip() for value in refused}, refused)

others = pa.table({
    "content": [png], "name": ["0.png"], "d": pa.array(["x"]).dictionary_encode(), "t": pa.array([1], pa.timestamp("ns", "Europe/Paris")),
    "m": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), "c": pa.array([1], pa.time32("ms")), "p": pa.array([1], pa.decimal128(5, 2)),
    "f": pa.array([b"ab"], pa.binary(2)), "l": pa.array([[1]], pa.large_list(pa.uint16())), "gone": [1],
}).replace_schema_metadata({"mine": "kept"})
pq.write_table(others, "others.parquet")
before = pq.read_table("others.parquet")
must_edit("others.parquet", "--drop-column", "gone")
after = pq.read_table("others.parquet")
check("others", [after.schema.types, after.schema.metadata, after.to_pylist()],
      [before.schema.types[:-1], {b"mine": b"kept"}, before.drop_columns("gone").to_pylist()])

json.dump(results, sys.stdout)
