"""Builds the Cython extensions. Everything else is in pyproject.toml."""

import os
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = Path("fastlinreg")
LOOPS = PACKAGE / "_kernels/c"


class BuildExtensions(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self) -> None:
        # Double-double arithmetic is exact only if no multiply and add are fused unasked.
        flags = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
        for extension in self.extensions:
            extension.extra_compile_args = (
                ["/fp:precise", "/std:c11", "/experimental:c11atomics"]
                if self.compiler.compiler_type == "msvc"
                else flags
            )
        super().build_extensions()


def extension(source: Path) -> Extension:
    loops = sorted(LOOPS.glob("*.c")) if source.stem == "simd" else []
    return Extension(
        ".".join(source.with_suffix("").parts),
        [path.as_posix() for path in [source, *loops]],
        depends=[path.as_posix() for path in LOOPS.glob("*.h")],
        include_dirs=[LOOPS.as_posix(), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
    )


setup(
    cmdclass={"build_ext": BuildExtensions},
    ext_modules=cythonize(
        [extension(source) for source in sorted(PACKAGE.rglob("*.pyx"))],
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
    ),
)
