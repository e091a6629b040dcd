"""What types say about themselves: members, paths, tags and C text."""

import json

import pytest

import btfkit
from btfkit import Kind
from btfkit._records import Record, build_btf
from support import compile_c, kernels, run

INT = Record(Kind.INT, "int", 4, fixed=[1 << 24 | 32])


def test_a_kernel_agrees_with_bpftool(kernel):
    dumped = json.loads(run("bpftool", "-j", "btf", "dump", "file", kernels.vmlinux_btf()).stdout)
    assert len(kernel) == len(dumped["types"])
    for type, theirs in zip(kernel, dumped["types"], strict=True):
        assert (type.kind.name, type.name or "(anon)") == (theirs["kind"], theirs["name"])
        match type:
            case btfkit.Composite(_, members):
                assert type.size == theirs["size"]
                assert [
                    (it.type.id, it.bit_offset, it.is_bitfield * it.bit_size) for it in members
                ] == [
                    (it["type_id"], it["bits_offset"], it.get("bitfield_size", 0))
                    for it in theirs["members"]
                ]
            case btfkit.Enum(_, enumerators):
                assert [(it.name, it.value % 2**32) for it in enumerators] == [
                    (it["name"], it["val"] % 2**32) for it in theirs["values"]
                ]
            case btfkit.Array(element, count):
                assert (element.id, count) == (theirs["type_id"], theirs["nr_elems"])
            case btfkit.Pointer(target) | btfkit.Typedef(_, target) | btfkit.Qualifier(target):
                assert target.id == theirs["type_id"]
            case btfkit.Datasec(_, entries):
                assert [(it.type.id, it.offset, it.size) for it in entries] == [
                    (it["type_id"], it["offset"], it["size"]) for it in theirs["vars"]
                ]


def test_members_are_found_through_anonymous_ones(sample):
    node = sample.type("node")
    assert [member.name for member in node.members][:4] == ["tag", "next", "", "box"]
    low, rest = node.member("low"), node.member("rest")
    assert (low.byte_offset, low.bit_size, low.is_bitfield) == (16, 32, False)
    assert (rest.bit_offset, rest.bit_size, rest.is_bitfield) == (16 * 8 + 35, 9, True)
    assert rest.parent.members[rest.index].name == "rest"
    assert repr(rest) == "<Member u32 rest:9 at bit 163>"
    assert node.has_member("whole")
    assert not any(map(node.has_member, ["at", "", "low\0"]))


def test_a_member_is_never_an_attribute(sample):
    node = sample.type("node")
    assert node.has_member("size") and node.has_member("name")
    assert (node.size, node.name) == (120, "node")
    assert not hasattr(node, "next")


def test_members_are_found_through_typedefs_and_variables(sample):
    assert sample.type("atomic_t").member("counter").bit_offset == 0
    assert sample.variable("head").members == sample.type("node").members
    assert sample.type("int").members == ()


@pytest.mark.parametrize(
    ("type", "name", "message"),
    [
        ("node", "lwo", "struct node has no member 'lwo'; did you mean 'low'"),
        ("node", "box.at", r"use path\(\)"),
        ("int", "x", "int is not a struct or union"),
        ("hidden", "secret", r"struct hidden is only declared.*const struct hidden \*keep_hidden"),
    ],
)
def test_a_missing_member(sample, type, name, message):
    with pytest.raises(btfkit.NotFoundError, match=message):
        sample.type(type).member(name)


def test_the_old_form_of_bitfields():
    narrow = Record(Kind.INT, "int", 4, fixed=[1 << 24 | 2 << 16 | 5])
    btf = build_btf([narrow, Record(Kind.STRUCT, "s", 4, [("a", 1, 8)])])
    member = btf["s"].member("a")
    assert (member.bit_offset, member.bit_size, member.is_bitfield) == (10, 5, True)
    assert (btf[1].bit_offset, btf[1].bit_size, btf[1].is_signed) == (2, 5, True)
    assert btf["s"].codec().unpack(b"\0\x7c\0\0") == {"a": -1}


@pytest.mark.parametrize(
    ("expression", "steps"),
    [
        ("box.at[3].y", [("box.at[3].y", 24 + 14, "short")]),
        ("grid[1][0x2]", [("grid[1][2]", 96 + 20, "int")]),
        ("grid[1]", [("grid[1]", 96 + 12, "int[3]")]),
        ("name[100]", [("name[100]", 220, "char")]),
        (" next -> next->low", [("next", 8, "node *"), ("next", 8, "node *"), ("low", 16, "u32")]),
        ("points[2].y", [("points", 40, "struct point *"), ("[2].y", 10, "short")]),
    ],
)
def test_a_path_has_a_step_for_each_pointer(sample, expression, steps):
    path = sample.type("node").path(expression)
    assert [(it.expression, it.byte_offset, str(it.type)) for it in path.steps] == steps
    assert path.type == path.steps[-1].type


def test_a_path_in_a_kernel(kernel):
    task, memory = kernel.type("task_struct"), kernel.type("mm_struct")
    first, second = task.path("mm->pgd").steps
    assert (first.parent, first.bit_offset) == (task, task.member("mm").bit_offset)
    assert (second.parent, second.bit_offset) == (memory, memory.member("pgd").bit_offset)
    assert kernel.tracepoint("sched_switch").parameters[1].type.path("mm->pgd").steps == (
        first,
        second,
    )


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("next.low", btfkit.UsageError, "'next' is a pointer: write '->low'"),
        ("box->at", btfkit.UsageError, r"'box' is not a pointer: write '\.at'"),
        ("grid[2]", btfkit.NotFoundError, "no element 2: its length is 2"),
        ("size[0]", btfkit.UsageError, "neither an array nor a pointer"),
        ("opaque->x", btfkit.NotFoundError, "struct opaque is only declared"),
        ("opaque[1]", btfkit.UsageError, "has no size"),
        ("next->nxet", btfkit.NotFoundError, "did you mean 'next'"),
        ("", btfkit.UsageError, "column 1"),
        ("box at", btfkit.UsageError, "column 5"),
        ("grid[-1]", btfkit.UsageError, "column 5"),
        ("box.", btfkit.UsageError, "column 4"),
    ],
)
def test_a_wrong_path(sample, expression, error, message):
    with pytest.raises(error, match=message):
        sample.type("node").path(expression)


def test_looking_through_typedefs_and_qualifiers(sample):
    register = sample.type("reg_t")
    assert register.resolve() == sample.type("unsigned int")
    assert register.unqualified() == register
    assert register.target.unqualified() == sample.type("u32")
    assert (register.size, register.alignment) == (4, 4)


def test_alignment(sample):
    expected = {"node": 8, "point": 2, "packed": 1, "straddling": 1, "wide_number": 16, "number": 8}
    assert {name: sample.type(name).alignment for name in expected} == expected
    for unsized in [sample[0], sample["opaque"], sample.function("point")]:
        assert (unsized.size, unsized.alignment) == (None, None)


def test_alignment_on_a_32_bit_machine():
    source = "struct s { long a; long long b; void *c; } s;"
    struct = btfkit.load(compile_c(source, "-m32", compiler="gcc-btf")).type("struct s")
    assert (struct.size, struct.alignment, struct.member("c").bit_size) == (16, 4, 32)


def test_tags(sample):
    node, function = sample.type("node"), sample.function("point")
    assert (node.decl_tags, node.member("low").decl_tags) == (("listed",), ("half",))
    assert node.member("tag").decl_tags == ()
    assert node.member("text").type.type_tags == ("user", "rcu")
    assert function.decl_tags == ("entry",)
    assert [parameter.decl_tags for parameter in function.parameters] == [("nonnull",), ()]
    tag = sample.type("nonnull", btfkit.DeclTag)
    assert (tag.target, tag.index, tag.is_attribute) == (function, 0, False)
    assert sample.type("entry", btfkit.DeclTag).index is None


def test_functions_and_variables(sample):
    report, second = sample.function("report"), sample.variable("second")
    assert str(report) == "int report(const char *, ...)"
    assert (report.is_variadic, len(report.parameters)) == (True, 1)
    assert (report.linkage, report.section.name) == ("extern", ".ksyms")
    assert sample.function("point").return_type == sample.type("long")
    assert (second.linkage, second.section.name, second.offset) == ("static", ".data.stats", 4)
    assert [entry.type.name for entry in second.section.entries] == ["counter", "second"]
    assert repr(second) == f"<Var [{second.id}] volatile int second>"


def test_declarations_read_as_they_were_written(sample):
    assert list(map(str, sample.type("struct declarators").members)) == [
        "int *pointers[4]",
        "int (*to_array)[4]",
        "void (*callback)(int, char *, ...)",
        "int (*(*maker)(void))[3]",
        "char *const *volatile qualified",
        "const char constants[2]",
        "void (*handlers[2])(void)",
        "int *restrict only",
    ]
    assert str(sample.type("node").member("text")) == (
        'const char __attribute__((btf_type_tag("user"))) '
        '__attribute__((btf_type_tag("rcu"))) *text'
    )


def test_text_from_an_input_is_escaped():
    btf = build_btf([INT._replace(name="a\x1b[2J\udcff")])
    assert btf[1].name == "a\x1b[2J\udcff"
    assert repr(btf["a\x1b[2J\udcff"]) == r"<Int [1] a\x1b[2J\xff>"


def test_cycles_give_errors_or_bounded_text():
    btf = build_btf(
        [
            Record(Kind.TYPEDEF, "loop", 1),
            Record(Kind.PTR, "", 2),
            Record(Kind.STRUCT, "s", 4, [("", 3, 0)]),
            Record(Kind.FUNC_PROTO, "", 5, [("a", 5), ("b", 5)]),
            Record(Kind.PTR, "", 4),
        ],
        name="cyclic",
    )
    for ask in [btf[1].resolve, btf[1].codec, btf[3].codec, btf[3].ctype, lambda: btf[3].alignment]:
        with pytest.raises(btfkit.Error, match=r"^cyclic: "):
            ask()
    assert not btf[3].has_member("x")
    assert all(len(repr(type)) < 100_000 for type in btf)


def test_deep_and_exponential_nesting_is_searched_once():
    levels = 50_000
    nest = [Record(Kind.UNION, "", 4, [("", id, 0), ("", id, 0)]) for id in range(2, levels)]
    outermost = build_btf([INT, Record(Kind.STRUCT, "", 4, [("deep", 1, 0)]), *nest])[levels]
    assert (outermost.member("deep").bit_offset, outermost.alignment) == (0, 4)
    with pytest.raises(btfkit.NotFoundError, match="did you mean 'deep'"):
        outermost.member("depe")
