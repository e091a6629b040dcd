"""`check` and `sanitize` against real kernels, on seeded edits. BTFKIT_EDITS sets their number."""

import lzma
import os
import random

import pytest
from raw_btf import DATA, edited, edited_in_place, find_section, overwritten, tangle

import btfkit
from support import Guest, compile_c, kernels, run, shipped_objects

EDITS = int(os.environ.get("BTFKIT_EDITS", "3000"))
MODULE_EDITS = EDITS // 50


@pytest.fixture(scope="module")
def blobs(tmp_path_factory):
    def linked(name):
        output = tmp_path_factory.mktemp("linked") / "out.o"
        run("bpftool", "gen", "object", output, compile_c(DATA / name))
        return find_section(output)[1]

    own = [linked("kinds.c"), linked("special.c")]
    names = ["bashreadline", "execsnoop", "opensnoop", "sigsnoop", "syscount", "vfsstat"]
    shipped = [find_section(shipped_objects()[name])[1] for name in names]
    rng = random.Random(1)
    edits = [edited(rng, rng.choice(rng.choice([own, own, shipped]))) for _ in range(EDITS)]
    return edits + [tangle(rng) for _ in range(EDITS)]


def edited_modules(version, folder):
    data = kernels.modules(version)["dummy"].read_bytes()
    (folder / "signed.ko").write_bytes(lzma.decompress(data) if version == "6.12" else data)
    run("objcopy", "signed.ko", "dummy.ko", cwd=folder)
    rng = random.Random(2)
    return [
        overwritten(folder / "dummy.ko", ".BTF", lambda blob: edited_in_place(rng, blob))
        for _ in range(MODULE_EDITS)
    ]


def try_sanitize(blob, version):
    try:
        return btfkit.sanitize(blob, version).result
    except btfkit.Error:
        return None


@pytest.fixture(scope="module", params=kernels.VERSIONS)
def boot(request, blobs, tmp_path_factory):
    version = request.param
    mended = [(blob, try_sanitize(blob, version)) for blob in blobs]
    mended = [(blob, result) for blob, result in mended if result and result.to_bytes() != blob]
    with Guest(version) as guest:
        guest.raw = [(blob, guest.load_btf(blob, log=False)) for blob in blobs]
        guest.mended = [(blob, result, guest.load_btf(result)) for blob, result in mended]
        guest.modules = []
        for module in edited_modules(version, tmp_path_factory.mktemp("module")):
            # Debian's kernels load a module whose BTF they refuse, but do not publish that BTF.
            guest.insmod(module)
            guest.modules.append((module, guest.read_file("/sys/kernel/btf/dummy")))
            guest.rmmod("dummy")
    return guest


def assert_same_verdicts(cases, version, least_of_each, **options):
    reports = [(btfkit.check(data, version, **options), reply) for data, reply in cases]
    wrong = [
        f"case {index}: {reply}\n{report}"
        for index, (report, reply) in enumerate(reports)
        if report.ok != reply.ok
    ]
    assert not wrong, f"{len(wrong)} verdicts differ:\n" + "\n".join(wrong[:10])
    accepted = sum(reply.ok for _, reply in cases)
    assert least_of_each <= accepted / len(cases) <= 1 - least_of_each


def test_edits_of_real_btf_get_the_kernels_verdict(boot):
    assert_same_verdicts(boot.raw[:EDITS], boot.version, least_of_each=0.15)


def test_random_graphs_get_the_kernels_verdict(boot):
    assert_same_verdicts(boot.raw[EDITS:], boot.version, least_of_each=0.05)


def test_edited_modules_get_the_kernels_verdict(boot):
    base = btfkit.load(kernels.vmlinux_btf(boot.version))
    assert_same_verdicts(boot.modules, boot.version, least_of_each=0.1, base=base)


def test_the_kernel_takes_whatever_sanitize_returns(boot):
    assert len(boot.mended) > EDITS // 10
    assert [reply for _, _, reply in boot.mended if not reply.ok] == []


def test_sanitize_keeps_ids_and_sizes(boot):
    for blob, result, _ in boot.mended:
        before = btfkit.load(blob)
        assert len(result) >= len(before)
        for old in before:
            if old.kind.name in ("INT", "STRUCT", "UNION", "FLOAT", "DATASEC"):
                assert result[old.id].size == old.size
