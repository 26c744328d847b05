"""The public import path of `BUNDLE`, which a project's Snakefile uses to include the workflow."""

from tastegraph.paths import BUNDLE

__all__ = ["BUNDLE"]
