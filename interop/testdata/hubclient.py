"""hubclient.py OUT: prints what huggingface_hub finds on the Hub at $HF_ENDPOINT, and downloads it to OUT."""

import json
import sys

import huggingface_hub as hub

REPO = {"repo_id": "owner/name", "repo_type": "dataset"}
api = hub.HfApi()


def refusal(**changes):
    try:
        hub.get_hf_file_metadata(
            hub.hf_hub_url(**{**REPO, "filename": "README.md", **changes.get("at", {})}), token=changes.get("token")
        )
    except Exception as error:
        return type(error).__name__


hub.snapshot_download(**REPO, local_dir=sys.argv[1])
tree = api.list_repo_tree(**REPO, recursive=True)
json.dump(
    {
        "Commit": api.dataset_info(REPO["repo_id"], revision="refs/convert/parquet", expand=["sha"]).sha,
        "Sizes": {entry.path: entry.size for entry in tree if isinstance(entry, hub.hf_api.RepoFile)},
        "Refusals": [
            refusal(at={"revision": "absent"}),
            refusal(at={"filename": "absent"}),
            refusal(at={"repo_id": "owner/absent"}),
            refusal(token=False),
        ],
    },
    sys.stdout,
)
