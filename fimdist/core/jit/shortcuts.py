"""Work that Numba does and our kernels do not need.

These rest on Numba's internals, which is why pyproject.toml bounds its version.
"""

import pickle
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from llvmlite.binding import parse_assembly
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.serialize import dumps
from numba.core.types import unliteral

from fimdist.core.jit.cache import read_checked, write_checked


class StepCompiler(Compiler):
    """Stops at LLVM IR, for a function that only other compiled code calls.

    Numba optimises and assembles each function together with all that it calls, so a step that
    lies six calls deep goes through LLVM seven times. Here only the kernel does.
    """

    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _Unassembled(context.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        # Callers find a function by its entry point, which must be a built-in of its own.
        result = result._replace(entry_point={}.update)
        context.insert_user_function(result.entry_point, result.fndesc, [result.library])
        return result


class LazyStep:
    """Stands for a dispatcher until a kernel that calls it is compiled, which most runs never do.

    Making the dispatchers of all steps would add 10 ms to every start.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    @cached_property
    def _numba_type_(self) -> Any:
        self._dispatcher = self._make()  # Its type holds only a weak reference.
        return self._dispatcher._numba_type_


def ignoring_literals(dispatcher: Any) -> Any:
    """Numba compiles a step again for each constant that it is passed, which LLVM folds anyway."""
    template_for = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template_for([*map(unliteral, args)], kws)
    return dispatcher


class _Unassembled(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class KernelCache(NullCache):
    """One kernel's machine code, in one file whose name says all that the code depends on.

    Numba's own cache runs damaged code, needs a folder that it can write to, and imports all that
    Numba can compile, SciPy included, before it loads anything.
    """

    def __init__(self, file: Path) -> None:
        self._file = file

    def load_overload(self, signature: Any, context: Any) -> Any:
        pickled = read_checked(self._file)
        return pickled and CompileResult._rebuild(context, *pickle.loads(pickled))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        assert not compiled.library.has_dynamic_globals, "its code holds this process's addresses"
        # Numba keeps the IR beside the machine code, for callers to link, and parsing it is half of
        # a load. Only Python calls a kernel, so the name of its entry point is enough.
        entry = compiled.fndesc.llvm_cpython_wrapper_name
        compiled.library._shared_module = parse_assembly(f'define void @"{entry}"() {{ ret void }}')
        write_checked(self._file, dumps(compiled._reduce()))
