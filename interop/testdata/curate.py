"""Edits datasets through mounts, with ordinary tools, and prints for each case the
rows that `datasets` then loads beside those that it should."""
import json
import shutil
import subprocess
import sys
import zlib

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

TROUBLES = sys.argv[1] + "/troubles/"
datasets.disable_progress_bars()
cases = {}


def load(folder):
    """Returns each row by its split and its image's name, and the classes."""
    loaded = datasets.load_dataset(folder, download_mode="force_redownload")
    rows = {}
    for split, table in loaded.items():
        label = table.features["label"]
        for row in table.cast_column("image", datasets.Image(decode=False)):
            key = split + "/" + row["image"]["path"]
            assert key not in rows, key
            rows[key] = dict(row, image=zlib.crc32(row["image"]["bytes"]), label=label.int2str(row["label"]))
    return rows, label.names


def edit(flags, source, script):
    """Returns what was said on the way."""
    whole = f"""mkdir -p mnt; parquetfs mount --rw {flags} {source} mnt
        trap 'cd "$top"; parquetfs unmount mnt' EXIT; top=$PWD; cd mnt
        {script}"""
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", whole], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def train(n):
    return f"train/train_{n:05}.{'jpg' if n % 10 else 'png'}"


# Every line is an edit of its own, so a commit may come after any of them.
STEPS = """
mv train/cat/train_00000.png train/dog/
mv train/cat/train_00000.txt train/dog/
mv train/cat/train_00003.jpg train/bird/
rm train/cat/train_00003.txt
cp train/dog/train_00001.jpg train/cat/new.png
echo 'a new one' > train/cat/new.txt
mkdir 'train/red: fox'
mv train/dog/train_00004.* 'train/red: fox/'
mv train/bird/train_00005.jpg test/cat/
rm train/cat/train_00006.jpg
rm train/cat/train_00006.txt
sed -i s/photo/drawing/ train/dog/train_00007.txt
echo swap > train/bird/.train_00008.txt.swp
mv train/bird/train_00008.txt train/bird/train_00008.txt~; echo 'saved by vim' > train/bird/train_00008.txt; rm train/bird/train_00008.txt~ train/bird/.train_00008.txt.swp
rm train/cat/train_00009.txt
setfattr -n user.parquetfs.column.label -v bird train/dog/train_00010.png
setfattr -n user.parquetfs.column.score -v 0.5 train/bird/train_00011.jpg
! setfattr -n user.parquetfs.column.score -v high train/bird/train_00011.jpg
! setfattr -n user.parquetfs.column.label -v wolf train/bird/train_00011.jpg
mv train/cat/train_00012.* train/dog/
mv train/dog/train_00012.jpg train/dog/train_00012.jpg~; cp train/dog/train_00001.jpg train/dog/train_00012.jpg; rm train/dog/train_00012.jpg~
mv train/dog/train_00013.jpg train/dog/renamed.png
printf '\\xff' > train/bird/train_00014.txt; if parquetfs commit "$top/mnt"; then exit 1; fi; parquetfs discard "$top/mnt" data/train/bird/train_00014.txt
echo finder > train/.DS_Store
! cp train/dog/train_00001.jpg train/nowhere.png
""".strip().splitlines()

original, _ = load(TROUBLES + "hub-repo")
want = {key: dict(row) for key, row in original.items()}
want[train(0)]["label"] = "dog"
want[train(3)]["label"] = "bird"
want["train/new.png"] = dict(image=want[train(1)]["image"], label="cat", caption="a new one", score=None)
want[train(4)]["label"] = "red: fox"
want["test/train_00005.jpg"] = dict(want.pop(train(5)), label="cat")
del want[train(6)]
want[train(7)]["caption"] = "a drawing of a dog, no. 7"
want[train(8)]["caption"] = "saved by vim"
want[train(9)]["caption"] = None
want[train(10)]["label"] = "bird"
want[train(11)]["score"] = 0.5
want[train(12)].update(label="dog", image=want[train(1)]["image"])
want["train/renamed.png"] = want.pop(train(13))
CLASSES = ["cat", "dog", "bird", "red: fox"]

for name, between in {"one commit": "", "many commits": 'parquetfs commit "$top/mnt"'}.items():
    folder = name.replace(" ", "-")
    shutil.copytree(TROUBLES + "hub-repo", folder)
    steps = [f"if {step[1:]}; then exit 1; fi" if step[0] == "!" else step for step in STEPS]
    said = edit("--name '{label}/{name}' --sidecar txt=caption", folder, f"\n{between}\n".join(["cd data"] + steps))
    cases[name] = {"got": load(folder), "want": (want, CLASSES)}
    told = ["train_00014.txt", "takes UTF-8", "data/train/.DS_Store"]
    cases[name + ", notices"] = {"got": [part if part in said else said for part in told], "want": told}

# Without the card, only the shards say what the classes are.
for shard in ["train-00002-of-00003", "test-00000-of-00001"]:
    schema = pq.read_schema(f"one-commit/data/{shard}.parquet")
    cases[shard] = {"got": datasets.Features.from_arrow_schema(schema)["label"].names, "want": CLASSES}

# A shard may lose all its rows.
shutil.copytree(TROUBLES + "hub-repo", "emptied")
edit("", "emptied", "rm data/train/train_0000*")
cases["an emptied shard"] = {"got": sorted(load("emptied")[0]), "want": sorted(key for key in original if "train_0000" not in key)}

# Masks, JSON and lists, through a filter.
features = datasets.Features(image=datasets.Image(), mask=datasets.Image(), label=datasets.ClassLabel(names=["a", "b"]),
                             tags=datasets.List(datasets.Value("string")), n=datasets.Value("int8"))


def row(n, /, **changes):
    file = lambda kind: {"bytes": f"{kind}{n}".encode(), "path": f"{n}.{kind}"}
    return dict(dict(image=file("png"), mask=file("mask.png") if n != 2 else None, label=n % 2, tags=["x"], n=n), **changes)


subprocess.run(["mkdir", "masks"], check=True)
for split, numbers in {"train": range(6), "test": [6]}.items():
    pq.write_table(pa.Table.from_pylist([row(n) for n in numbers], features.arrow_schema), f"masks/{split}.parquet", row_group_size=2)
said = edit("--sidecar mask.png=mask --sidecar json --where 'n != 3'", "masks", r"""
    printf painted > train/0.mask.png
    rm train/1.mask.png
    printf added > train/2.mask.png
    if cp train/0.png train/3.png; then exit 1; fi
    echo '{"tags": [' > train/0.json
    if parquetfs commit "$top/mnt"; then exit 1; fi
    echo '{"tags": ["y", null, "z"], "label": "b", "n": 3}' > train/0.json
    sed -i 's/"n":1/"n":300/; s/\["x"\]/[]/' train/1.json
    if parquetfs commit "$top/mnt"; then exit 1; fi
    sed -i 's/"n":300/"n":1/' train/1.json
    mv train/4.* test/
    rm train/5.*
    printf new > train/9.png; printf its > train/9.mask.png; echo '{"n": 9}' > train/9.json
    parquetfs commit "$top/mnt"
    test -f train/0.png""")
mask = lambda data, path=None: {"bytes": data, "path": path}
cases["masks"] = {
    "got": repr([pq.read_table(f"masks/{split}.parquet").to_pylist() for split in ["train", "test"]]),
    "want": repr([[row(0, mask=mask(b"painted", "0.mask.png"), tags=["y", None, "z"], label=1, n=3), row(1, mask=None, tags=[]),
                   row(2, mask=mask(b"added")), row(3),
                   row(9, image={"bytes": b"new", "path": "9.png"}, mask=mask(b"its"), label=None, tags=None)], [row(6), row(4)]]),
}
cases["a value that does not fit"] = {"got": "train/1.json does not fit its row: n takes" in said or said, "want": True}

# One file, as it is, under a template, and packed.
shutil.copy(TROUBLES + "hub-repo/data/train-00000-of-00003.parquet", "one.parquet")
edit("", "one.parquet", "setfattr -n user.parquetfs.column.label -v dog train_00000.png")
edit("--name '{label}/{name}'", "one.parquet", "mv dog/train_00001.jpg bird/")
cases["one file"] = {"got": pq.read_table("one.parquet")["label"].to_pylist()[:4], "want": [1, 2, 2, 0]}
subprocess.run(["parquetfs", "convert", "one.parquet", "packed.parquet"], check=True, capture_output=True)
edit("", "packed.parquet", """setfattr -n user.parquetfs.column.label -v bird train_00003.jpg
    if setfattr -n user.parquetfs.column.lable -v bird train_00003.jpg; then exit 1; fi
    cp train_00000.png z.png; setfattr -n user.parquetfs.column.caption -v last z.png""")
packed = {row["path"]: row for row in pq.read_table("packed.parquet").to_pylist()}
cases["packed"] = {
    "got": [[packed[name][column] or None for column in ["label", "caption", "xattrs"]] for name in ["train_00003.jpg", "z.png"]],
    "want": [[2, "a photo of a cat, no. 3", None], [None, "last", None]],
}
json.dump(cases, sys.stdout, sort_keys=True)
