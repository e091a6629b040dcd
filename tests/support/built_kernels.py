"""Small kernels, built from Debian's source with btfkit-pahole or with Debian's pahole.

    with Guest(built_kernels.kernel("6.12")) as guest: ...

Each recipe is compiled once, which takes many minutes, so `make test` calls none of this. Another
tool then costs only the BTF steps and the links. Paths point into the cache.
"""

import dataclasses
import fcntl
import functools
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support import debian
from support.cache import CACHE, ROOT, cached, digest, say
from support.pahole_lines import BTFKIT_PAHOLE
from support.programs import peer, run

DATA = ROOT / "tests/kernel/data"
RUST_PATCH = ROOT / "patches/rust-lto-btf.patch"
_BINDGEN = "0.72.1"  # the first that works with libclang 22
_PRODUCTS = ["vmlinux", ".config", "include/config/kernel.release", "arch/x86/boot/bzImage"]
_HOURS = 4 * 3600


@dataclasses.dataclass(frozen=True)
class Recipe:
    version: str
    fragments: tuple[str, ...] = ()
    rust: bool = False
    variables: tuple[str, ...] = ()

    @property
    def config(self):
        return "".join((DATA / f"{it}.config").read_text() for it in ("common", *self.fragments))


RECIPES = {
    "6.12": Recipe("6.12", ("sched_ext",)),
    "6.12-rust": Recipe("6.12", ("rust_lto",), rust=True),
    "6.12-lto": Recipe("6.12", ("full_lto",), variables=("LLVM=-22",)),
    "6.1": Recipe("6.1"),
}
# 6.12 with the compiler's own BTF in each object, which leaves pahole nothing to read.
WITHOUT_DWARF = {
    "6.12-gbtf": Recipe("6.12", ("sched_ext",), variables=("DEBUG_CFLAGS=-gbtf", "debug-flags-y="))
}


@dataclasses.dataclass(frozen=True)
class Kernel:
    """What one run of make left. `vmlinux` and the modules keep their DWARF."""

    folder: Path

    image = property(lambda self: self.folder / "bzImage")
    vmlinux = property(lambda self: self.folder / "vmlinux")
    config = property(lambda self: self.folder / ".config")
    release = property(lambda self: (self.folder / "kernel.release").read_text().strip())
    log = property(lambda self: (self.folder / "log").read_text())

    @property
    def modules(self):
        """Those of the tree, by name."""
        return {path.stem: path for path in sorted(self.folder.glob("*.ko"))}

    def outside(self, *, distilled=False):
        """The module from outside the tree. Only 6.12 with btfkit-pahole can distil its base."""
        return self.folder / ("distilled" if distilled else "split") / "outside.ko"

    @property
    def btf_steps(self):
        """The wall and CPU seconds of each call of the tool for the tree itself."""
        rows = re.findall(r"(?m)^(\S+) (\S+) (\S+) .* -J ", (self.folder / "steps").read_text())
        return [(float(wall), float(user) + float(system)) for wall, user, system in rows]

    @property
    def cpu_seconds(self):
        """Those of the whole build, from the first compiler call to the last module."""
        parts = [self.folder / "compile.time", self.folder / "link.time"]
        return sum(float(word) for part in parts for word in part.read_text().split())


def source(version):
    """The whole tree. 6.12 has the patch for Rust, which changes nothing for other builds."""

    def fill(folder):
        name = f"linux-source-{version}"
        (archive,) = debian.unpacked(name, re.escape(name)).rglob(f"{name}.tar.xz")
        say(f"unpacking Linux {version}")
        run("tar", "-x", "--strip-components=1", "-f", archive, cwd=folder, timeout=_HOURS)
        if version == "6.12":
            run("patch", "-p1", "-i", RUST_PATCH, cwd=folder)

    return cached(f"kernel-builds/linux-{version}", fill)


def _rust_variables():
    def fill(folder):
        say("building bindgen")
        install = ["install", "--locked", "--debug", "--root", folder, f"bindgen-cli@{_BINDGEN}"]
        run("cargo", *install, timeout=_HOURS)

    debian.install(["rustc-web", "rust-web-src", "libclang-22-dev"])
    bindgen = cached(f"kernel-builds/bindgen-{_BINDGEN}", fill) / "bin/bindgen"
    return [
        *["LLVM=-22", "RUSTC=/usr/bin/rustc", "HOSTRUSTC=/usr/bin/rustc", f"BINDGEN={bindgen}"],
        "LIBCLANG_PATH=/usr/lib/llvm-22/lib",
        # The hardest case: Rust is inlined into C, and C into Rust, which mixes their units. By
        # itself 6.12 gives the linker Rust as machine code, and LLVM finds the two too unlike.
        "RUSTFLAGS_kernel.o=-Clinker-plugin-lto -Cembed-bitcode=y -Zsplit-lto-unit"
        " -Cllvm-args=-force-attribute=rust_fmt_argument:alwaysinline",
        "CFLAGS_helpers/helpers.o=-mllvm -force-attribute=alwaysinline",
    ]


class _Tree:
    """The objects of one recipe. They stay in place, since a move would rebuild them all."""

    def __init__(self, name):
        self.name = name
        self.recipe = (RECIPES | WITHOUT_DWARF)[name]
        self.home = CACHE / "kernel-builds" / name
        self.home.mkdir(parents=True, exist_ok=True)
        self.objects = self.home / "objects"
        debian.install(["flex", "bison", "bc", "patch", "libssl-dev"])
        self.variables = [*self.recipe.variables, *(_rust_variables() if self.recipe.rust else [])]

    def make(self, *arguments, log, time=os.devnull, env=None):
        tree = ["-C", source(self.recipe.version), f"O={self.objects}", f"-j{os.cpu_count()}"]
        command = ["-o", time, "-f", "%U %S", "make", *tree, *self.variables, *arguments]
        # An outer make's variables, such as ARGS, are not for this one.
        env = {"MAKEFLAGS": "", **(env or {})}
        with log.open("a") as file:
            output = {"stdout": file, "stderr": subprocess.STDOUT}
            done = run("time", *command, env=env, status=None, timeout=_HOURS, **output)
        if done.returncode:
            raise BuildError(f"make failed for {self.name}:\n{log.read_text()[-4000:]}")

    def compile(self):
        """Make every object. The tool is only asked for its version."""
        stamp, log = self.home / "compiled", self.home / "compile.log"
        if stamp.exists() and stamp.read_text() == self.recipe.config:
            return
        say(f"compiling Linux {self.name}, once; the log is {log}")
        stamp.unlink(missing_ok=True)
        shutil.rmtree(self.objects, ignore_errors=True)
        self.objects.mkdir()
        log.write_text("")
        # Rust's bindings hold that version, so another would cost a second run of LTO.
        make = functools.partial(self.make, f"PAHOLE={BTFKIT_PAHOLE}", log=log)
        make("tinyconfig")
        config = self.objects / ".config"
        config.write_text(config.read_text() + self.recipe.config)
        make("olddefconfig")
        wanted = re.findall(r"(?m)^CONFIG_.*", self.recipe.config)
        lost = set(wanted) - set(config.read_text().splitlines())
        assert not lost, f"Linux {self.name} cannot be configured with {lost}"
        make("KBUILD_MODULES=1", "vmlinux_o", time=self.home / "compile.time")
        stamp.write_text(self.recipe.config)

    def link(self, folder, tool, variables):
        """Do all that follows the compiler, and copy the products into `folder`."""
        timed = [peer("time"), "-a", "-o", str(folder / "steps"), "-f", "%e %U %S %C", str(tool)]
        wrapper = folder / tool.name
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.join(timed)} "$@"\n')
        wrapper.chmod(0o755)
        env = {"PATH": f"{folder}:{os.environ['PATH']}"}
        make = functools.partial(
            self.make, f"PAHOLE={tool.name}", *variables, log=folder / "log", env=env
        )

        for product in [self.objects / "vmlinux", *self.objects.rglob("*.ko")]:
            product.unlink(missing_ok=True)
        make("bzImage", "modules", time=folder / "link.time")
        for product in [*(self.objects / it for it in _PRODUCTS), *self.objects.rglob("*.ko")]:
            shutil.copy(product, folder)
        shutil.copy(self.home / "compile.time", folder)

        own_steps = (folder / "steps").read_text()
        for name, flags in {"split": ["MODULE_PAHOLE_FLAGS="], "distilled": []}.items():
            outside = shutil.copytree(DATA / "outside", folder / name)
            make(f"M={outside}", *flags, "modules")
        (folder / "steps").write_text(own_steps)


def resolve_btfids(name):
    """The kernel's own program, once the recipe is compiled."""
    return _Tree(name).objects / "tools/bpf/resolve_btfids/resolve_btfids"


class BuildError(AssertionError):
    """make failed. The text ends with the end of its log."""


def _tool(name):
    """The tool's path, and the files that decide what it writes."""
    if name == "pahole":
        return Path(peer(name)), [Path(peer(name))]
    package = Path(importlib.util.find_spec("btfkit").origin).parent
    files = sorted([*package.rglob("*.py"), *package.glob("*.so")])
    return Path(BTFKIT_PAHOLE), files


def compiled(name):
    """The folder of a recipe's objects, and the CPU seconds that compiling them took."""
    tree = _Tree(name)
    with (tree.home / ".objects.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        tree.compile()
    return tree.objects, sum(map(float, (tree.home / "compile.time").read_text().split()))


def without_dwarf(folder):
    """Link the kernel from `gcc -gbtf` as docs/kernel.md says, into the empty `folder`."""
    tree, example = _Tree("6.12-gbtf"), ROOT / "examples/kernel"
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    tool = f"PAHOLE={example / 'pahole-for-gbtf'}"
    make = functools.partial(tree.make, tool, log=folder / "log", env=env)
    with (tree.home / ".objects.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        tree.compile()
        make("vmlinux_o")
        script = tree.objects / "arch/x86/kernel/vmlinux.lds"
        run("sed", "-i", "-f", example / "only-merged-btf.sed", script)
        make("bzImage")
        for product in _PRODUCTS:
            shutil.copy(tree.objects / product, folder)
    return Kernel(folder)


def build(folder, name, tool, *variables):
    """Build one of `RECIPES` with `make PAHOLE=tool VARIABLES`, into the empty `folder`."""
    tree = _Tree(name)
    with (tree.home / ".objects.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        tree.compile()
        say(f"linking Linux {name} with {tool}")
        tree.link(folder, _tool(tool)[0], variables)
    return Kernel(folder)


@functools.cache
def kernel(name, tool="btfkit-pahole", *variables):
    """As `build`, and kept in the cache until the tool changes."""
    outside = sorted((DATA / "outside").iterdir())
    key = digest(RECIPES[name].config, *variables, *_tool(tool)[1], *outside)
    place = f"kernel-builds/{name}/{tool}-{key}"
    return Kernel(cached(place, lambda folder: build(folder, name, tool, *variables)))
