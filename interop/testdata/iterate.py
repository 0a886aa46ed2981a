"""Prints how many images `datasets` decodes in each of some repositories."""
import json
import sys

import datasets

datasets.disable_progress_bars()


def count(folder):
    splits = datasets.load_dataset(folder, download_mode="force_redownload")
    return sum(row["image"].width > 0 for split in splits.values() for row in split)


json.dump([count(folder) for folder in sys.argv[1:]], sys.stdout)
