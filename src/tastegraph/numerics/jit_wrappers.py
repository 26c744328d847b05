"""Shortens numba's compilation by reducing the wrappers that it generates for each function.

The machine code of the functions themselves is unchanged.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core.codegen import CPUCodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.cpu import CPUContext

_PYTHON_WRAPPER_PREFIX = "_ZN7cpython"  # of the mangled name


@contextmanager
def minimize_wrappers() -> Iterator[None]:
    """Omits the C wrapper and leaves the Python wrapper unoptimized, for what is compiled in the context.

    The C wrapper is needed only to store a function in a container. numba's option `no_cfunc_wrapper` does
    not apply to the array functions that a kernel calls. The Python wrapper only unboxes the arguments.
    """
    with global_compiler_lock:  # no other thread compiles while the methods are replaced
        create_cfunc_wrapper, add_ir_module = CPUContext.create_cfunc_wrapper, CPUCodeLibrary.add_ir_module

        def add_marked_module(library: Any, module: Any) -> None:
            for function in module.functions:
                if function.name.startswith(_PYTHON_WRAPPER_PREFIX):
                    function.attributes.add("noinline")  # required by `optnone`
                    function.attributes.add("optnone")
            add_ir_module(library, module)

        CPUContext.create_cfunc_wrapper, CPUCodeLibrary.add_ir_module = lambda *_: None, add_marked_module
        try:
            yield
        finally:
            CPUContext.create_cfunc_wrapper, CPUCodeLibrary.add_ir_module = (
                create_cfunc_wrapper,
                add_ir_module,
            )
