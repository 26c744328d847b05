"""The run cache's store and its eviction, without Snakemake."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tastegraph.pipeline.cache_eviction import CacheIndex, enforce_limit, write_limit
from tastegraph.pipeline.manifest import Manifest
from tastegraph.pipeline.run_cache import RunCache


@pytest.fixture
def cache(tmp_path):
    return RunCache(tmp_path / "cache")


def store_content(cache, key, content, name="source"):
    (file := cache.directory.with_name(name)).write_bytes(content)
    manifest = Manifest("step", "fingerprint", key, {}, {"output": hashlib.sha256(content).hexdigest()}, {})
    cache.store_outputs(manifest, {"output": file})
    return cache.get_entry_path(manifest)


def restore_content(cache, key, name="restored"):
    file = cache.directory.with_name(name)
    return file.read_bytes() if cache.restore_outputs(key, [file], lambda _: True) else None


def test_eviction_removes_lru_entries_and_keeps_shared_objects(cache):
    contents = {"first": b"a" * 100, "second": b"b" * 100, "third": b"c" * 100, "fourth": b"c" * 100}
    for age, (key, content) in enumerate(contents.items()):
        os.utime(store_content(cache, key, content), (age, age))
    write_limit(cache, 300)
    assert enforce_limit(cache) is None
    restore_content(cache, "first")
    write_limit(cache, 200)
    assert "entries: 1, 100 B" in enforce_limit(cache)
    assert {key: restore_content(cache, key) for key in contents} == contents | {"second": None}


def test_remove_variants_keeps_those_with_other_dependencies(cache):
    store_content(cache, "key", b"content")
    cache.remove_variants("key", lambda _: False)
    assert restore_content(cache, "key") == b"content"
    cache.remove_variants("key", lambda _: True)
    assert restore_content(cache, "key") is None


def test_concurrent_writers_of_one_key_never_expose_a_partial_object(cache):
    contents = [bytes([index]) * 1_000_000 for index in range(4)]

    def store_and_restore(index):
        store_content(cache, "key", contents[index % 4], f"source {index}")
        return restore_content(cache, "key", f"restored {index}")

    with ThreadPoolExecutor(8) as pool:
        restored = set(pool.map(store_and_restore, range(40)))
    assert restored - {None} <= set(contents) and restore_content(cache, "key") in contents
    assert CacheIndex(cache).usage == (1, 4_000_000) and not list(cache.directory.rglob("*.tmp"))


def test_corrupt_object_is_cache_miss_until_stored_again(cache):
    store_content(cache, "key", b"content")
    next(cache.object_directory.iterdir()).write_bytes(b"corrupt")
    assert restore_content(cache, "key") is None and not cache.directory.with_name("restored").exists()
    store_content(cache, "key", b"content")
    assert restore_content(cache, "key") == b"content"
