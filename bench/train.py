"""train.py JOB FOLDER [CACHE]: the training loops. Prints the milliseconds of three epochs, and their total.

Four processes read every image and its label in a shuffled order, in batches, as PyTorch's DataLoader
does. Nothing is decoded. The total is a sum of hashes, which is the same for the same images and labels.
"""

import multiprocessing
import os
import random
import sys
import time

from xxhash import xxh3_64_intdigest

WORKERS, EPOCHS, BATCH = 4, 3, 32


def files(folder):
    """A folder for each class, as torchvision's ImageFolder takes it."""
    found = [
        (f"{folder}/{name}/{image}", int(name.removeprefix("class")))
        for name in os.listdir(folder)
        for image in os.listdir(f"{folder}/{name}")
    ]

    def read(batch):
        for path, label in (found[i] for i in batch):
            with open(path, "rb") as image:
                yield image.read(), label

    return len(found), read


def arrow(folder):
    """The first load of a dataset converts its shards to Arrow files in the cache."""
    rows = datasets.load_dataset(folder, split="train").cast_column("image", datasets.Image(decode=False))

    def read(batch):
        columns = rows[batch]
        return zip((image["bytes"] for image in columns["image"]), columns["label"])

    return len(rows), read


def work(batches):
    return sum(xxh3_64_intdigest(image, seed=label) for batch in batches for image, label in read(batch))


job, folder = sys.argv[1:3]
if job != "files":
    os.environ.update(HF_HOME=sys.argv[3], HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    import datasets
if job == "converted":
    arrow(folder)

start, total = time.perf_counter(), 0
count, read = files(folder) if job == "files" else arrow(folder)
with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
    for epoch in range(EPOCHS):
        order = random.Random(epoch).sample(range(count), count)
        batches = [order[i:i + BATCH] for i in range(0, count, BATCH)]
        total += sum(pool.map(work, [batches[worker::WORKERS] for worker in range(WORKERS)]))
print((time.perf_counter() - start) * 1000, total)
