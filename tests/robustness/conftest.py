import pytest
from commands import furnish


@pytest.fixture
def folder(tmp_path):
    """A folder with the sound files that the commands of `commands.py` name."""
    furnish(tmp_path)
    return tmp_path
