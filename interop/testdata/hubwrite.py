"""Works on the Hub at $HF_ENDPOINT with huggingface_hub and hf-xet.

Each line of input is a JSON array: a function below, and its arguments. Each line of output is its result.
"""

import collections
import json
import sys
import tempfile

import hf_xet
import huggingface_hub as hub

api = hub.HfApi()
DATASET = {"repo_type": "dataset"}


def hashes(*paths):
    return [info.hash for info in hf_xet.hash_files(list(paths))]


def create(repo):
    return api.create_repo(repo, private=True, **DATASET).repo_id


def branch(repo, name):
    api.create_branch(repo, branch=name, **DATASET)


def commit(repo, files, options):
    """files has a local path, "copy:PATH" or None (delete) for each path. An open file goes by LFS."""
    by_lfs = options.pop("lfs", False)

    def operation(name, source):
        if source is None:
            return hub.CommitOperationDelete(name)
        if source.startswith("copy:"):
            return hub.CommitOperationCopy(source[5:], name)
        return hub.CommitOperationAdd(name, open(source, "rb") if by_lfs else source)

    operations = [operation(*item) for item in files.items()]
    done = api.create_commit(repo, operations, commit_message="From Python", **options, **DATASET)
    return done.pr_revision or done.oid


def download(repo, revision, folder):
    hub.snapshot_download(repo, revision=revision, local_dir=folder, cache_dir=tempfile.mkdtemp(), **DATASET)


def log(repo, revision):
    return [entry.title for entry in api.list_repo_commits(repo, revision=revision, **DATASET)]


def pull_requests(repo):
    return [ref.ref for ref in api.list_repo_refs(repo, include_pull_requests=True, **DATASET).pull_requests]


def may_write(repo, token):
    api.auth_check(repo, write=True, token=token, **DATASET)


def count_classes(folder):
    import datasets

    table = datasets.load_dataset(folder, split="train")
    return collections.Counter(sorted(table.features["label"].int2str(list(table["label"]))))


for line in sys.stdin:
    name, *arguments = json.loads(line)
    try:
        result = globals()[name](*arguments)
    except Exception as error:
        result = f"error: {error}"
    print(result if isinstance(result, str) and "\n" not in result else json.dumps(result), flush=True)
