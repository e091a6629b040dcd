"""Run the manual's examples: a page's `python` and `sh` blocks, in order, in one folder.

The folder holds `examples/`, the demo's objects, and those of `REAL_FILES` that the page names.
A block labelled `sh setup` installs or builds btfkit, and is not run.
"""

import os
import re
import shlex
import shutil
import sys
import types

import pytest
from manual import blocks, each_page

from support import BTFKIT, ROOT, kernels, run

RUN = {"python", "sh"}
ONLY_SHOWN = {"sh setup", "text", "c", "json"}
SETUP_COMMAND = re.compile(r"(make|pip install|git clone|cd|python3? -m (venv|pip)|\.|source)\s")
REAL_FILES = {
    "vmlinux": kernels.vmlinux_btf,
    "vmlinux-6.1": lambda: kernels.vmlinux_btf("6.1"),
    "vmlinuz": kernels.vmlinuz,
    "xfs.ko.xz": lambda: kernels.modules()["xfs"],
}


@pytest.fixture(scope="module")
def search_path(tmp_path_factory):
    """A PATH on which `btfkit` and `python` are those under test."""
    folder = tmp_path_factory.mktemp("bin")
    for name, command in {"btfkit": BTFKIT, "python": [sys.executable]}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def furnish(folder, examples):
    shutil.copytree(ROOT / "examples", folder / "examples")
    for path in (folder / "examples/demo").glob("*.o"):
        shutil.copy(path, folder)
    words = {word for block in examples for word in re.findall(r"[\w.-]+", block.code)}
    for name in words & REAL_FILES.keys():
        shutil.copyfile(REAL_FILES[name](), folder / name)


@each_page
def test_examples_run(page, tmp_path, monkeypatch, search_path):
    examples = [block for block in blocks(page) if block.label in RUN]
    furnish(tmp_path, examples)
    monkeypatch.chdir(tmp_path)
    script = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, script.__name__, script)
    for block in examples:
        if block.label == "python":
            # With the blank lines, a traceback gives the page's own line numbers.
            code = "\n" * (block.line - 1) + block.code
            exec(compile(code, page, "exec"), vars(script))
        else:
            run("bash", "-euxo", "pipefail", "-c", block.code, env={"PATH": search_path})


@each_page
def test_no_example_escapes_by_its_label(page):
    for block in blocks(page):
        place = f"{page.name}:{block.line}"
        assert block.label in RUN | ONLY_SHOWN, place
        if block.label == "sh setup":
            for line in filter(None, block.code.splitlines()):
                assert SETUP_COMMAND.match(line) or line.startswith("#"), f"{place}: {line}"
