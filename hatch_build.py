"""Compiles the optional kernels. Without a C compiler the wheel is pure Python, and NumPy and HiGHS do their work.

In a checkout, `python hatch_build.py` compiles them in place.
"""

import hashlib
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent
SOURCES = [ROOT / "faircert" / folder / "kernel.c" for folder in ("pairs", "repairs/linear")]
FLAGS = ["-O3", "-std=gnu11", "-fno-math-errno", "-fno-trapping-math", "-fPIC", "-shared"]


def compile_kernel(source, folder):
    """The library, or None. It is named after its source, so that one left from other source is never loaded."""
    library = folder / f"kernel-{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}.so"
    try:
        subprocess.run([*shlex.split(os.environ.get("CC", "cc")), *FLAGS, source, "-o", library, "-lm"], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        print(
            f"faircert's kernel was not compiled, so large audits and repairs will be slower ({type(error).__name__}).",
            file=sys.stderr,
        )
        return None
    return library


if __name__ == "__main__":
    sys.exit(None in [compile_kernel(source, source.parent) for source in SOURCES])

# Only a build has Hatchling, so it is imported after the script has ended.
from hatchling.builders.hooks.plugin.interface import BuildHookInterface  # noqa: E402


class KernelHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._scratch = tempfile.TemporaryDirectory()
        for source in SOURCES:
            if version == "editable":
                compile_kernel(source, source.parent)
            elif library := compile_kernel(source, Path(self._scratch.name)):
                platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
                build_data["force_include"][str(library)] = source.with_name(library.name).relative_to(ROOT).as_posix()
                build_data.update(pure_python=False, tag=f"py3-none-{platform}")

    def finalize(self, version, build_data, artifact_path):
        self._scratch.cleanup()
