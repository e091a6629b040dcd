"""The promises of the test and benchmark infrastructure itself."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from support import ROOT, Guest, cache, cli, run

sys.path.append(str(ROOT / "benches"))

import chart
import harness

DEMO = sorted(ROOT.glob("examples/demo/*.o"))


def test_concurrent_callers_fill_a_folder_once_and_a_failure_leaves_none(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHE", tmp_path)
    with pytest.raises(ZeroDivisionError):
        cache.cached("entry", lambda folder: (folder / "half").touch() or 1 / 0)
    filled = []
    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(lambda _: cache.cached("entry", filled.append), range(8)))
    assert (len(filled), folders) == (1, {tmp_path / "entry"})
    assert list((tmp_path / "entry").iterdir()) == []


@pytest.mark.parametrize(("ci", "status"), [("", 0), ("true", 1)])
def test_a_missing_peer_skips_except_in_ci(ci, status, tmp_path):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text("import support\ndef test(): support.peer('absent')\n")
    env = {"CI": ci, "PYTHONPATH": str(ROOT / "tests")}
    done = run(sys.executable, "-m", "pytest", "-ra", cwd=tmp_path, env=env, status=status)
    assert "absent is not installed" in done.stdout


def test_a_race_measures_each_sides_own_memory():
    ballast = b"x" * (200 << 20)
    hungry = [sys.executable, "-c", "b'x' * (100 << 20)"]
    result = harness.race("t", ours=["true"], theirs=hungry, rival="r", agree=bytes.__eq__, runs=1)
    assert result.ours.peak_mib < 10 < 100 < result.theirs.peak_mib < len(ballast) >> 20


def test_a_race_needs_both_sides_to_agree():
    with pytest.raises(RuntimeError, match="disagree"):
        harness.race("t", ours=["echo", "a"], theirs=["echo", "b"], rival="r", agree=bytes.__eq__)


def test_the_chart_draws_wins_and_losses_from_one_line():
    results = [{"title": "a < b", "rival": "r", "speedup": ratio} for ratio in (10, 0.1)]
    _, win, loss = ElementTree.fromstring(chart.draw(results)).findall("{*}rect")
    assert win.get("width") == loss.get("width")
    assert float(loss.get("x")) + float(loss.get("width")) == pytest.approx(float(win.get("x")))


def test_the_demo_saves_types(tmp_path):
    cli("merge", *DEMO, "-o", tmp_path / "demo.btf")
    shown = run(sys.executable, ROOT / "examples/demo/savings.py", tmp_path / "demo.btf", *DEMO)
    assert 40 < int(shown.stdout.splitlines()[-1].split()[1].rstrip("%")) < 67


def test_the_demos_objects_run():
    with Guest() as guest:
        counts = []
        for path in DEMO:
            guest.load_object(path)
            guest.test_run(f"on_{path.stem}")
            counts.append(guest.read_global(f"{path.stem}_count"))
    assert [count.number for count in counts] == [1, 1, 1]
