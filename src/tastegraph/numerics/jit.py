"""Decorators that compile kernels with numba."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from numba import njit
from numba.core.compiler_lock import global_compiler_lock

from tastegraph.hashing.loaded_code import hash_loaded_module
from tastegraph.numerics.cpu_clock import register_compiler_timer
from tastegraph.numerics.file_lock import hold_file_lock
from tastegraph.numerics.jit_wrappers import minimize_wrappers

COMPILE_TIMEOUT_SECONDS = 30  # after this wait for another process, a kernel is compiled again

register_compiler_timer()


def jit_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiles `function` with its arithmetic in source order, and caches the machine code on disk.

    The kernel releases the GIL. It is recompiled when its module, or a module that it imports, changes.
    """
    return _compile_cached(function)


def jit_fastmath[F: Callable[..., Any]](function: F) -> F:
    """Compiles `function` like `jit_kernel`, but allows reassociated sums and fused multiply-add.

    The results are deterministic on one machine.
    """
    # A call that is not inlined reaches one copy of the kernel when just compiled, and another, with its sums
    # in another order, when loaded from the cache.
    return _compile_cached(function, fastmath={"reassoc", "contract"}, forceinline=True)


def jit_nonallocating[F: Callable[..., Any]](function: F) -> F:
    """Compiles `function` like `jit_fastmath`, but without reference counts, so it cannot create an array.

    Passing an array to an inlined function then costs no atomic operation, and compilation is faster.
    """
    return _compile_cached(function, fastmath={"reassoc", "contract"}, forceinline=True, _nrt=False)


def jit_inline[F: Callable[..., Any]](function: F) -> F:
    """Inlines `function` into each kernel that calls it, where it takes that kernel's options."""
    return cast(F, njit(function, inline="always", error_model="numpy"))


def _compile_cached[F: Callable[..., Any]](function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy"}
    # numba embeds constants and other kernels in the code, but checks only the mtime of the kernel's own
    # file. It names its cache files after the function, so the digest of the imports goes into that name.
    function.__qualname__ += f"_{hash_loaded_module(function.__module__)[:12]}"
    try:
        kernel: Any = njit(function, cache=True, **options)
    except RuntimeError:  # numba found no writable cache directory, so each process compiles again
        return cast(F, njit(function, **options))
    if kernel is not function:  # unless NUMBA_DISABLE_JIT is set
        lock_file = Path(kernel.stats.cache_path, f"{function.__module__}.{function.__name__}.lock")
        # A user's kernel keeps its C wrapper, since it may be passed to another kernel in a tuple.
        if function.__module__.startswith("tastegraph."):
            kernel.compile = minimize_wrappers()(kernel.compile)
        kernel.compile = partial(_compile_exclusively, kernel.compile, lock_file)
    return cast(F, kernel)


def _compile_exclusively(compile_kernel: Callable[[Any], Any], lock_file: Path, signature: Any) -> Any:
    """Loads or compiles a kernel in one process at a time, so that the others find it in the cache."""
    with global_compiler_lock, hold_file_lock(lock_file, COMPILE_TIMEOUT_SECONDS):
        return compile_kernel(signature)
