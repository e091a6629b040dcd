"""The kernel profile, against Debian's kernel and against small stand-ins."""

import lzma
import shutil

import pytest
from dwarf_graphs import DEFINITIONS, Graph, kernel_differences, spellings

import btfkit
from btfkit import Kind
from support import Guest, cli, compile_c, kernels, run

MODULES = ["tcp_bbr", "nf_conntrack", "veth"]


@pytest.fixture(scope="module")
def vmlinux():
    return btfkit.from_dwarf(kernels.debug_vmlinux())


@pytest.fixture(scope="module")
def shipped():
    return btfkit.load(kernels.vmlinux_btf())


def test_vmlinux_is_as_debian_shipped_it(vmlinux, shipped):
    types, functions = kernel_differences(vmlinux, shipped)
    assert not types
    assert len(functions) < 0.03 * len(shipped.types(kind="func"))
    assert len(vmlinux) < 1.03 * len(shipped)
    assert spellings(vmlinux, Kind.VAR) >= spellings(shipped, Kind.VAR)
    assert {function.linkage for function in vmlinux.types(kind="func")} == {"static"}
    assert len(vmlinux.types("task_struct")) == 1
    for name in ["runqueues", "cpu_info"]:
        assert vmlinux.variable(name).offset == shipped.variable(name).offset


def test_kfuncs_are_tagged(vmlinux):
    assert vmlinux.function("bpf_task_from_pid").decl_tags == ("bpf_kfunc",)
    # It is in a set of .BTF_ids, but not in one of kfuncs.
    assert vmlinux.function("vfs_truncate").decl_tags == ()


def test_a_weak_stub_does_not_describe_what_overrides_it(vmlinux):
    assert [it.name for it in vmlinux.function("__x64_sys_bind").parameters] == ["regs"]


def test_modules_each_get_their_own_file(shipped, tmp_path):
    paths = [kernels.debug_modules()[name] for name in MODULES]
    cli("from-dwarf", *paths, "-B", kernels.vmlinux_btf(), "--out-dir", tmp_path / "out")
    assert sorted(path.stem for path in (tmp_path / "out").iterdir()) == sorted(MODULES)
    # libbpf repeats a few of the base's types in a module.
    in_base = Graph(shipped, declarations=False).spellings(*DEFINITIONS)
    for name, path in zip(MODULES, paths, strict=True):
        ours, theirs = (
            btfkit.load(tmp_path / "out" / f"{name}.btf", shipped),
            btfkit.load(path, shipped),
        )
        assert ours.to_bytes() == btfkit.from_dwarf(path, base=shipped, jobs=3).to_bytes()
        types, functions = kernel_differences(ours, theirs)
        assert types <= in_base
        assert len(functions) <= 0.03 * Graph(theirs).kinds()[Kind.FUNC]
        assert len(ours) < 1.03 * len(theirs) + Graph(ours).kinds()[Kind.DECL_TAG] + 10


def test_the_bytes_do_not_depend_on_threads():
    paths = list(kernels.debug_modules().values())[::90]
    results = {btfkit.from_dwarf(paths, jobs=jobs).to_bytes() for jobs in (1, 2, 8)}
    assert len(results) == 1


def test_a_kernel_accepts_the_results(vmlinux, shipped, tmp_path):
    needed = ["libcrc32c", "nf_defrag_ipv4", "nf_defrag_ipv6"]
    for name in MODULES[:2]:
        debug = tmp_path / f"{name}.debug"
        run("objcopy", "--remove-section=.BTF", kernels.debug_modules()[name], debug)
        (tmp_path / name).write_bytes(lzma.decompress(kernels.modules()[name].read_bytes()))
        btfkit.from_dwarf(debug, base=shipped, embed=tmp_path / name)
    with Guest() as guest:
        whole = guest.load_btf(vmlinux)
        for name in ["crc32c_generic", *needed]:
            if name in kernels.modules():
                guest.insmod(lzma.decompress(kernels.modules()[name].read_bytes()))
        loads = [guest.insmod(tmp_path / name) for name in MODULES[:2]]
        shown = [guest.read_file(f"/sys/kernel/btf/{name}") for name in MODULES[:2]]
    assert whole.ok, whole
    for name, load, blob in zip(MODULES, loads, shown, strict=False):
        assert load.ok, load
        assert "BTF" not in load.log
        assert blob.data == btfkit.load(tmp_path / name, shipped).to_bytes()
    bbr = btfkit.load(shown[0].data, shipped)
    assert bbr["struct bbr"].member("min_rtt_us").type.name == "u32"
    assert bbr.function("bbr_main").decl_tags == ("bpf_kfunc",)


def module(*sources, tmp_path, compiler="gcc"):
    """Link the sources into what passes for a module."""
    marker = 'const char info[] __attribute__((section(".modinfo"))) = "license=GPL";'
    objects = [compile_c(source, compiler=compiler) for source in (*sources, marker)]
    run("ld", "-r", *objects, "-o", tmp_path / "made.ko")
    return btfkit.from_dwarf(tmp_path / "made.ko")


def function_names(btf):
    return {function.name for function in btf.types(kind="func")}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_only_functions_that_can_be_traced(compiler, tmp_path):
    common = """#define APART static __attribute__((noinline))
        extern int use(long);
        APART int twice(%s value) { return use(value) + 1; }
        """
    first = (
        common % "int"
        + """struct big { long a, b, c; };
        struct two { long a, b; };
        struct __attribute__((packed)) tight { char a; long b; };
        static inline int inlined(int n) { return use(n); }
        APART int reduced(int unused, long kept) { return use(kept) + 2; }
        APART int alone(long n) { return use(n) + 3; }
        struct big returns_big(long n) { return (struct big){use(n), n}; }
        int by_value(struct two two, long after) { return use(two.a + two.b + after); }
        int on_stack(int a, int b, int c, int d, int e, int f, struct tight g) { return use(g.b); }
        int ignores(int unused, long kept) { return use(kept) + 4; }
        __attribute__((weak)) int replaced(int stub) { return 0; }
        int entry(int n) { return twice(n) + inlined(n) + reduced(n, n) + alone(n); }"""
    )
    second = common % "long" + "int replaced(int real) { return twice(real); }"
    btf = module(first, second, tmp_path=tmp_path, compiler=compiler)
    assert function_names(btf) == {"alone", "by_value", "ignores", "replaced", "entry"}
    assert [it.name for it in btf.function("replaced").parameters] == ["real"]
    assert len(btf.types(kind="func_proto")) == 5


def test_arrays_are_flat_and_variables_per_cpu(tmp_path):
    btf = module(
        """#define PER_CPU __attribute__((section(".data..percpu"), used))
        int plain[2][3]; PER_CPU long counts[4]; PER_CPU static int __UNIQUE_ID_x;
        PER_CPU struct {} none;
        int f(void) { static PER_CPU int inner; return inner; }""",
        tmp_path=tmp_path,
    )
    assert "[6]int<4, 0x1000020>" in spellings(btf)
    assert {array.index_type.name for array in btf.types(kind="array")} == {"int"}
    assert [variable.name for variable in btf.types(kind="var")] == ["counts"]
    assert [entry.size for entry in btf[".data..percpu"].entries] == [32]


def test_flags_of_kfuncs_before_ids_are_resolved(tmp_path):
    def entry(name, flags):
        return f"__BTF_ID__func__{name}__1: .long 0, {flags};"

    ids = (
        '.pushsection .BTF_ids,\\"a\\"; __BTF_ID__set8__kfuncs: .long 0, 1;'
        f"{entry('fast', 1 << 12)}{entry('arena', 1 << 13 | 1 << 15)}"
        ".size __BTF_ID__set8__kfuncs, .-__BTF_ID__set8__kfuncs;"
        f"__BTF_ID__set8__others: .long 0, 0; {entry('other', 0)}"
        ".size __BTF_ID__set8__others, .-__BTF_ID__set8__others; .popsection"
    )
    source = f"""int fast(void) {{ return 1; }} int other(void) {{ return 2; }}
        void *arena(void *a, void *b) {{ return b; }} asm("{ids}");"""
    btf = module(source, tmp_path=tmp_path)
    assert set(btf.function("fast").decl_tags) == {"bpf_kfunc", "bpf_fastcall"}
    assert btf.function("other").decl_tags == ()
    tagged = "ptr (type_tag address_space(1)(void))"
    assert f"func static arena(ptr (void) a, {tagged} b) {tagged}" in spellings(btf)


def test_a_split_table_with_no_strings_of_its_own(tmp_path):
    lock = (
        "typedef unsigned int token; struct lock { token owner; int depth; unsigned long since; }"
    )
    cli("from-dwarf", compile_c(f"{lock} main_lock;", compiler="gcc"), "-o", tmp_path / "base.btf")
    path = compile_c(f"{lock}; const struct lock *held[3];", compiler="gcc")
    cli("from-dwarf", path, "--profile=kernel", "-B", tmp_path / "base.btf", "-o", tmp_path / "out")
    split = btfkit.load(tmp_path / "out", tmp_path / "base.btf")
    const = "const (struct lock)"
    assert (len(split), spellings(split)) == (3, {const, f"ptr ({const})", f"[3]ptr ({const})"})
    assert split.to_bytes()[20:24] == bytes(4)
    with pytest.raises(btfkit.FormatError):
        btfkit.load(tmp_path / "out")


def test_out_dir_refuses_what_would_lose_a_result(tmp_path):
    path = compile_c("int x;", compiler="gcc")
    twin = shutil.copy(path, tmp_path)
    assert "both" in cli("from-dwarf", path, twin, "--out-dir", tmp_path, status=2).stderr
    assert "--out-dir" in cli("from-dwarf", path, "--out-dir", tmp_path, "-o", "x", status=2).stderr
    assert not list(tmp_path.glob("*.btf"))
