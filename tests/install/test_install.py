"""Install btfkit as users do, each time into a new environment outside the checkout.

This compiles three release builds, so it is left out of the quick tests: `make test-install`.
"""

import os
import re
import shutil
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from support import ROOT, run

BUILD_SECONDS = 3600
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
(MYPY,) = (item for item in PROJECT["optional-dependencies"]["dev"] if item.startswith("mypy"))
OBJECTS = ["exec.o", "exit.o", "fork.o"]

# What work leaves in a checkout, whether or not git ignores it.
LITTER = [
    "vmlinux.h",
    ".cache/debian/vmlinux",
    "build/demo.btf",
    "python/btfkit/_native.abi3.so",
    "python/btfkit/__pycache__/_btf.cpython-311.pyc",
]
# Each line, with the code of the error that mypy must give for it.
MISTAKES = {
    "btfkit.load(3.5)": "arg-type",
    "btfkit.merge('a.o', dedupe=False)": "call-arg",
    "btfkit.marge('a.o')": "attr-defined",
    "btfkit.load('a.o').type('x', btfkit.Pointer).element": "attr-defined",
    "text: str = btfkit.load('a.o').type('x').member('y').byte_offset": "assignment",
}


@pytest.fixture(scope="module", autouse=True)
def isolation(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if re.match("PYTHONPATH|MYPYPATH|VIRTUAL_ENV|PYO3_|GIT_", name):
                patch.delenv(name)
        # The three builds share their compiled dependencies.
        patch.setenv("CARGO_TARGET_DIR", str(tmp_path_factory.mktemp("target")))
        yield


@pytest.fixture(scope="module")
def repository(tmp_path_factory, isolation):
    """A bare repository of the checkout as it stands, committed or not."""
    path = tmp_path_factory.mktemp("origin") / "btfkit.git"
    run("git", "init", "--bare", path)
    git = ["git", f"--git-dir={path}", f"--work-tree={ROOT}"]
    settings = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgSign=false"]
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, *settings, "commit", "--message=Snapshot", cwd=ROOT)
    return path


@pytest.fixture(scope="module")
def clone(repository, tmp_path_factory):
    path = tmp_path_factory.mktemp("clone")
    run("git", "clone", repository, path)
    for name in LITTER:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_text("litter")
    return path


def maturin(clone, output, *arguments):
    run(sys.executable, "-m", "maturin", *arguments, "-o", output, cwd=clone, timeout=BUILD_SECONDS)
    (product,) = output.iterdir()
    return product


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    return maturin(clone, tmp_path_factory.mktemp("wheel"), "build", "--release")


@pytest.fixture(scope="module")
def sdist(clone, tmp_path_factory):
    return maturin(clone, tmp_path_factory.mktemp("sdist"), "sdist")


@pytest.fixture(scope="module")
def git_url(repository):
    return f"git+{repository.as_uri()}"


@pytest.fixture(scope="module", params=["wheel", "sdist", "git_url"])
def programs(request, tmp_path_factory):
    """The `bin` folder of a new environment that holds btfkit and mypy."""
    requirement = request.getfixturevalue(request.param)
    folder = tmp_path_factory.mktemp("environment")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", requirement, MYPY, cwd=folder, timeout=BUILD_SECONDS)
    return folder / "bin"


@pytest.fixture
def home(tmp_path):
    """A user's folder."""
    assert not tmp_path.is_relative_to(ROOT)
    for name in OBJECTS:
        shutil.copy(ROOT / "examples/demo" / name, tmp_path)
    shutil.copy(Path(__file__).with_name("user_script.py"), tmp_path)
    return tmp_path


def tracked(clone, *paths):
    return set(run("git", "ls-files", *paths, cwd=clone).stdout.splitlines())


def test_the_sdist_holds_what_a_build_needs_and_no_more(sdist, clone):
    with tarfile.open(sdist) as archive:
        names = {name.removeprefix(f"btfkit-{VERSION}/") for name in archive.getnames()}
    top = {"Cargo.lock", "Cargo.toml", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}
    assert names == top | tracked(clone, "python", "rust")


def test_the_wheel_is_abi3_and_holds_the_package_alone(wheel, clone):
    assert wheel.name.startswith(f"btfkit-{VERSION}-cp311-abi3-")
    with zipfile.ZipFile(wheel) as archive:
        names = {f"python/{name}" for name in archive.namelist() if ".dist-info/" not in name}
        assert archive.read(f"btfkit-{VERSION}.dist-info/licenses/LICENSE")
    assert names == tracked(clone, "python") | {"python/btfkit/_native.abi3.so"}


def test_the_command_and_a_script_merge_alike(programs, home):
    assert run(programs / "btfkit", "--version", cwd=home).stdout == f"btfkit {VERSION}\n"
    run(programs / "btfkit", "merge", *OBJECTS, "-o", "all.btf", cwd=home)
    version, path = run(programs / "python", "user_script.py", cwd=home).stdout.split(maxsplit=1)
    assert version == VERSION
    assert Path(path).is_relative_to(programs.parent)
    assert (home / "all.btf").read_bytes() == (home / "from-python.btf").read_bytes()


def test_mypy_passes_the_script_and_finds_each_mistake(programs, home):
    run(programs / "mypy", "--strict", "user_script.py", cwd=home)

    (home / "mistakes.py").write_text("\n".join(["import btfkit", *MISTAKES]))
    report = run(programs / "mypy", "--strict", "mistakes.py", cwd=home, status=1).stdout
    found = re.findall(r"(?m)^mistakes.py:(\d+): error: .*\[([\w-]+)\]$", report)
    assert [(int(line), code) for line, code in found] == list(enumerate(MISTAKES.values(), 2))
