"""Downloads the data. The output holds only its path in the cache, so a failed job cannot delete the file."""

from tastegraph.data.sources.download import download_file
from tastegraph.hashing.checksums import compute_sha256
from tastegraph.pipeline.task import JobContext, write_json


def run(task: JobContext) -> None:
    """Downloads the param `url`, and writes the file's path and SHA-256 to the output `download`."""
    file = download_file(task.params["url"], task.params["checksum"], task.params["page"])
    write_json(task.outputs["download"], {"path": str(file), "sha256": compute_sha256(file)})
