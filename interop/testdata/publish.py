"""Publishes inputs with --format hub, and prints what datasets loads from each
input and from its output. The argument is the project's testdata folder."""

import hashlib
import io
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tarfile
import wave

import datasets
import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

datasets.disable_progress_bars()
testdata = pathlib.Path(sys.argv[1])
troubles = testdata / "troubles"
images = [p.read_bytes() for p in sorted(troubles.glob("class-folders/*/*/*.jpg"))]
awkward = ["yes", "1", "null", "a: b", "it's \"so\"", "two\n---\nlines", "# é😀", "1_000", "~"]
results = {}


def write(files):
    for name, content in files.items():
        path = pathlib.Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def plain(value):
    """A file is its name and its digest, whether it is embedded or not."""
    if isinstance(value, dict) and set(value) == {"bytes", "path"}:
        content = value["bytes"] or pathlib.Path(value["path"]).read_bytes()
        return [os.path.basename(value["path"] or ""), plain(content)]
    if isinstance(value, dict):
        return {key: os.path.basename(item) if key == "__url__" else plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return hashlib.sha256(value).hexdigest()[:16] if isinstance(value, bytes) else repr(value)


def describe(loaded, keep=lambda row: True):
    # Whether text from a CSV file is large depends on the version of pandas.
    return [
        [str(name), repr(split.features).replace("large_string", "string"), [plain(row) for row in split.data.to_pylist() if keep(row)]]
        for name, split in loaded.items()
    ]


def publish(name, *args):
    out = os.path.abspath("out-" + name)
    subprocess.run(["parquetfs", *map(str, args), "--format", "hub", out], check=True)
    return out


def check(name, want, *args):
    results[name] = {"want": want, "got": describe(datasets.load_dataset(publish(name, *args)))}


def check_folder(folder):
    check(os.path.basename(folder), describe(datasets.load_dataset(os.path.abspath(folder))), "pack", folder)


def sound(i):
    out = io.BytesIO()
    with wave.open(out, "wb") as w:
        w.setparams((1, 2, 8000, 0, "NONE", ""))
        w.writeframes(bytes([i, 0]) * 80)
    return out.getvalue()


# Encoding a path to audio would import a decoder, which nothing here needs.
datasets.Audio.encode_example = lambda self, value: {"bytes": None, "path": value} if isinstance(value, str) else value

check_folder(troubles / "class-folders")
check_folder(troubles / "folder-with-csv")
check_folder(troubles / "json-date-utc")
write({f"sounds/{split}/{kind}/{i}.wav": sound(i) for split in ["train", "val"] for i, kind in enumerate(["hum", "buzz", "hum"])})
check_folder("sounds")
write({f"awkward/{name}/a.jpg": images[0] for name in awkward if "\n" not in name})  # datasets overlooks such a folder
check_folder("awkward")

write({f"{folder}/{i}.jpg": image for folder in ["csv", "jsonl"] for i, image in enumerate(images)})
write({"csv/metadata.csv": 'n,file_name,gap,flag,maybe,none,"on: 1",mixed,mask_file_name\n'
       '1,1.jpg,2,True,false,,"a ""b""\nc",1,2.jpg\n-2,0.jpg,NA,FALSE,,,,x,3.jpg\n3,1.jpg,1e3,true,TRUE,,,2.5,0.jpg\n'})
check_folder("csv")
write({"jsonl/metadata.jsonl": "".join(json.dumps(row) + "\n" for row in [
    {"file_name": "0.jpg", "n": 1, "when": "2024-02-03 04:05:06", "tags": awkward, "objects": {"box": [[1, 2.5], []], "ok": True}, "at": [{"x": 1}]},
    {"file_name": "./2.jpg", "n": 2.5, "when": "2024-02-03", "tags": [], "objects": None, "at": [{"y": "b"}, None], "late": 7},
    {"file_name": "1.jpg", "tags": [None], "objects": {"box": None}},
])})
check_folder("jsonl")

with tarfile.open("shard.tar", "w") as tar:
    for i, image in enumerate(images):
        for extension, content in {"jpg": image, "cls": b"%d\n" % i, "txt": b"line\n", "json": b'{"w": %d, "d": "2024-01-01"}' % i, "mask.jpg": images[0], "bin": b"\xff"}.items():
            member = tarfile.TarInfo(f"part/{i}.{extension}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
check("tar", describe(datasets.load_dataset("webdataset", data_files=os.path.abspath("shard.tar"))), "pack", "shard.tar")

repo = datasets.load_dataset(str(troubles / "hub-repo"))
check("repo", describe(repo), "convert", "--shard-size", "20K", troubles / "hub-repo")
check("where", describe(repo, lambda row: row["label"] == 0 or row["score"] > 0.5), "convert", "--where", "label = 'cat' or score > 0.5", troubles / "hub-repo")

pq.write_table(pa.table({
    "text": pa.array(["a", None], pa.large_string()), "took": pa.array([1, 2], pa.duration("s")), "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
}), "types.parquet")
features = datasets.Features({
    "array": datasets.Array2D((1, 2), "int16"), "pair": datasets.List(datasets.ClassLabel(names=awkward), length=2), "lists": datasets.LargeList(datasets.List(datasets.Value("bool"))),
    "words": datasets.Translation(["en", "no"]), "sound": datasets.Audio(sampling_rate=8000),
})
datasets.Dataset.from_dict({
    "array": [[[1, 2]]], "pair": [[0, 5]], "lists": [[[True], []]], "words": [{"en": "yes", "no": "ja"}], "sound": [{"bytes": sound(1), "path": "1.wav"}],
}, features).to_parquet("features.parquet", batch_size=10)
for table in [troubles / "image-and-mask.parquet", testdata / "tables/hf_list_of_images.parquet", "types.parquet", "features.parquet"]:
    check(os.path.basename(table), describe(datasets.load_dataset("parquet", data_files=os.path.abspath(table))), "convert", table)

shutil.copytree(troubles / "hub-repo/data", "configs/pets")
shutil.copy("types.parquet", "configs")
write({"configs/README.md": "---\nconfigs:\n- {config_name: 'no', data_dir: pets, default: true}\n- {config_name: plain types, data_files: '*.parquet'}\n---\n"})
out = publish("configs", "convert", "configs")
for config in [None, "plain types"]:
    results[f"config {config}"] = {"want": describe(datasets.load_dataset(os.path.abspath("configs"), config)), "got": describe(datasets.load_dataset(out, config))}

# DuckDB reads a VARIANT column through the rows that convert adds for folders.
duckdb.sql("""copy (select 'd/' || i as name, 'x'::blob as content, i::variant as n, {'k': [i]}::variant as v
    from range(2) t(i)) to 'variant.parquet'""")
subprocess.run(["parquetfs", "convert", "variant.parquet", "tree.parquet"], check=True)
results["variant"] = {
    "want": [[".", None, None], ["d", None, None], ["d/0", 0, {"k": [0]}], ["d/1", 1, {"k": [1]}]],
    "got": duckdb.sql("select path, n, v from 'tree.parquet'").fetchall(),
}

json.dump(results, sys.stdout)
