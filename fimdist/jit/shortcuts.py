"""Work that Numba does and our kernels do not need.

These rest on Numba's internals, which is why pyproject.toml bounds its version.
"""

import pickle
from contextlib import suppress
from typing import Any

from llvmlite.binding import parse_assembly
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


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


class _Unassembled(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class QuickCache(FunctionCache):
    """Loads machine code without first importing all that Numba can compile, SciPy included.

    A cache that is damaged or full costs a compile, where Numba's would fail the run.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return self._load_overload(signature, context)
        except (OSError, EOFError, pickle.UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Numba keeps the IR beside the machine code, for callers to link, and parsing it is half of
        # a load. Only Python calls a kernel, so the name of its entry point is enough.
        entry = compiled.fndesc.llvm_cpython_wrapper_name
        compiled.library._shared_module = parse_assembly(f'define void @"{entry}"() {{ ret void }}')
        with suppress(OSError):
            super().save_overload(signature, compiled)
