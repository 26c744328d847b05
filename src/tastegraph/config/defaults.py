"""The config.yaml that the package ships."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import yaml

from tastegraph.paths import BUNDLE


@cache
def load_default_config() -> Mapping[str, Any]:
    """Returns the unvalidated default config. All callers share the result, and must not modify it."""
    return yaml.load((BUNDLE / "config.yaml").read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
