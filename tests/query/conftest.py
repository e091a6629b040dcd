from pathlib import Path

import pytest

import btfkit
from support import compile_c, kernels


@pytest.fixture(scope="session")
def sample_path():
    return compile_c(Path(__file__).with_name("data") / "sample.c")


@pytest.fixture(scope="session")
def sample(sample_path):
    return btfkit.load(sample_path)


@pytest.fixture(scope="session")
def kernel():
    return btfkit.load(kernels.vmlinux_btf())
