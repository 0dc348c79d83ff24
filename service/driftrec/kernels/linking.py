"""Quicker compilers for kernels, and for the helpers that only compiled code calls.

numba would optimise each helper and turn it into machine code, and do so again for every caller up
the chain. Here each is only linked into its callers, and the kernel at the top does that work once.
"""

import gc
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _LinkedOnly(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        """Without these quick passes the kernel's own take four times as long."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """numba writes to a function's environment, so that much of it must exist."""
        self._finalize_dynamic_globals()
        names = [x.name for x in self._final_module.global_variables if "NumbaEnv" in x.name]
        stub = binding.parse_assembly("\n".join(f'@"{x}" = common global i64 0' for x in names))
        self._codegen._engine.add_module(stub)
        self._codegen._engine.finalize_object()
        self._finalized = True


class HelperCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        """Full collections among the compiler's objects would take a sixth of the time."""
        thresholds = gc.get_threshold()
        gc.set_threshold(30_000, 1000, 1000)
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*thresholds)
