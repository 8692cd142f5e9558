"""Building a commit and the working tree alike, and one environment to run both in."""

import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PIN = ROOT / "ci/perf-reference"
HOME = ROOT / ".benchmarks/gate"
_CACHE = HOME / (sys.implementation.cache_tag or "python")
PYTHON = _CACHE / "venv/bin/python"
_PIP = [str(PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
_BUILDS_KEPT = 6
_BUILD_INPUTS = ("fastlinreg/", "setup.py", "pyproject.toml", "MANIFEST.in")


class SetupError(Exception):
    """The comparison could not be made."""


def resolve(ref: str | None) -> str:
    """The commit that `ref` names, or else the pinned one."""
    name = PIN.read_text().strip() if ref is None else ref
    try:
        return _run("git", "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").decode().strip()
    except SetupError:
        origin = f" (from {PIN.relative_to(ROOT)})" if ref is None else ""
        raise SetupError(
            f"unknown REF {name!r}{origin}: it names no commit here. In a shallow clone, run `git fetch --unshallow`."
        ) from None


def files_at(commit: str) -> dict[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(_run("git", "archive", commit))) as archive:
        return {
            member.name: file.read() for member in archive if member.isfile() and (file := archive.extractfile(member))
        }


def working_files() -> dict[str, bytes]:
    """What a commit of everything would hold."""
    names = _run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").decode().split("\0")
    return {name: (ROOT / name).read_bytes() for name in names if (ROOT / name).is_file()}


def prepare_environment() -> None:
    """Install the working tree's dependencies, without the package itself: both builds then use the same ones."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = [*project["dependencies"], *project["optional-dependencies"]["gate"]]
    stamp = _CACHE / "venv/installed"
    if not (PYTHON.exists() and stamp.exists() and stamp.read_text() == str(requirements)):
        _run(sys.executable, "-m", "venv", "--clear", str(stamp.parent))
        _run(*_PIP, *requirements)
        stamp.write_text(str(requirements))


def build(files: Mapping[str, bytes], label: str) -> Path:
    """Return a folder that holds the package built from `files`. Recent builds are reused."""
    inputs = sorted((name, content) for name, content in files.items() if name.startswith(_BUILD_INPUTS))
    folder = _CACHE / "builds" / hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    if not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_CACHE) as scratch:
            source, target = Path(scratch, "source"), Path(scratch, "target")
            for name, content in files.items():
                (source / name).parent.mkdir(parents=True, exist_ok=True)
                (source / name).write_bytes(content)
            try:
                _run(*_PIP, "--no-deps", "--target", str(target), str(source))
            except SetupError as error:
                raise SetupError(f"{label} does not build. {error}") from None
            target.rename(folder)
    folder.touch()
    for stale in sorted(folder.parent.iterdir(), key=lambda path: path.stat().st_mtime)[:-_BUILDS_KEPT]:
        shutil.rmtree(stale)
    return folder


def _run(*command: str) -> bytes:
    result = subprocess.run(command, cwd=ROOT, capture_output=True, stdin=subprocess.DEVNULL)
    if result.returncode:
        raise SetupError(f"`{' '.join(command)}` failed:\n{result.stderr.decode(errors='replace')[-3000:]}")
    return result.stdout
