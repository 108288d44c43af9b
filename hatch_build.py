"""Compiles the core: each module that has a `.pxd` file beside it.

Without a C compiler and Python's headers nothing is compiled, and the same source runs as it is.
With them, any error fails the build. Run this file to rebuild a checkout in place.
"""

import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from Cython.Build import cythonize
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension
from setuptools.errors import CCompilerError, PlatformError

ROOT = Path(__file__).resolve().parent
BUILD = ROOT / "build" / sys.implementation.cache_tag
FOLDERS = [ROOT / name for name in ("shared", "producer", "sinks")]
JOBS = min(os.cpu_count() or 1, 8)
# Every index, attribute and sum is checked, so compiled code fails as Python would, not worse.
# A module whose sums are all bounded may say so in its first line.
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,
    "infer_types": True,
    # Otherwise a method that is called through its class takes any object for its own.
    "binding": False,
    "boundscheck": True,
    "nonecheck": True,
    "overflowcheck": True,
}


class CoreHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            build_in_place()
        elif libraries := compiled():
            build_data.update(pure_python=False, infer_tag=True)
            for library in libraries.values():
                build_data["force_include"][str(library)] = str(library.relative_to(BUILD / "lib"))


def compiled():
    """Each library, by the source that it stands for."""
    if not _has_compiler():
        print("No C compiler or no Python headers: the core will run uncompiled.", file=sys.stderr)
        return {}
    sources = {
        path.with_suffix(".py"): ".".join(path.relative_to(folder).with_suffix("").parts)
        for folder in FOLDERS
        for path in sorted(folder.rglob("*.pxd"))
    }
    extensions = [
        Extension(name, [str(source.relative_to(ROOT))], extra_compile_args=["-O2", "-g0"])
        for source, name in sources.items()
    ]
    with chdir(ROOT):
        extensions = cythonize(
            extensions,
            build_dir=str(BUILD.relative_to(ROOT) / "c"),
            include_path=list(map(str, FOLDERS)),
            compiler_directives=DIRECTIVES,
            nthreads=JOBS,
            quiet=True,
        )
        return dict(zip(sources, _linked(extensions, BUILD), strict=True))


def build_in_place():
    wanted = {source.with_name(library.name): library for source, library in compiled().items()}
    for folder in FOLDERS:
        for path in folder.rglob("*.so"):
            # A running program may have it mapped, so it is never written over.
            path.unlink()
    for path, library in wanted.items():
        shutil.copy2(library, path)


def _linked(extensions, folder):
    command = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = str(folder / "lib"), str(folder / "objects")
    command.parallel = JOBS
    command.ensure_finalized()
    command.run()
    return [Path(command.get_ext_fullpath(extension.name)) for extension in extensions]


def _has_compiler():
    with TemporaryDirectory() as folder:
        source = Path(folder, "trial.c")
        source.write_text("#include <Python.h>\n")
        try:
            _linked([Extension("trial", [str(source)])], Path(folder))
        except (CCompilerError, PlatformError):
            return False
    return True


if __name__ == "__main__":
    build_in_place()
