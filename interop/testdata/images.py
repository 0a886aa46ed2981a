"""images.py FILE...: prints, for each table, the rows that `datasets` decodes from it."""

import json
import sys

import datasets


def rows(path):
    table = datasets.load_dataset("parquet", data_files=path, split="train")
    label = table.features.get("label")
    for row in table:
        image = row["image"]
        if image is not None:
            yield {
                "Width": image.width,
                "Height": image.height,
                "Corner": image.convert("RGB").getpixel((0, 0)),
                "Label": label and label.int2str(row["label"]),
            }


json.dump([list(rows(path)) for path in sys.argv[1:]], sys.stdout)
