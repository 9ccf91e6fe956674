"""Tests whose `RUN:` lines pipe our tools into FileCheck. `lit test/lit/FILE` runs one."""

import os
import shlex
import sys
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", here.parents[1] / "build"))
llvm_tools = lit_config.params.get("llvm_tools", "/usr/lib/llvm-22/bin")

config.name = "oblea"
config.test_format = lit.formats.ShTest()
config.suffixes = [".oblea", ".mlir", ".test", ".uir"]
config.excludes = ["Inputs", "lib"]
config.test_source_root = str(here)
config.test_exec_root = str(build / "test" / "lit")
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm_tools, os.environ["PATH"]])
config.environment["OBLEA_VERIFY"] = "1"
config.environment["OBLEA_GUARD"] = os.environ.get("OBLEA_GUARD", "end")
config.environment["OBLEA_CACHE_SIZE"] = "0"

# `%check-errors` is FileCheck, for which an error that no CHECK line names is a failure.
unexpected = "--implicit-check-not='error[' --implicit-check-not='invalid: '"
config.substitutions.append(("%check-errors", f"FileCheck %s --strict-whitespace {unexpected}"))
# `%cases STATUS COMMAND...` runs the command on each case of the test; the script says how.
script = shlex.quote(str(here / "diagnostics" / "Inputs" / "cases.py"))
config.substitutions.append(("%cases", f"%python {script} %s"))
config.substitutions.append(("%python", shlex.quote(sys.executable)))
