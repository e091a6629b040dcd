"""Merge the BTF of any number of files into one deduplicated table.

examples:
  btfkit merge a.o b.o -o both.btf
  btfkit merge xfs.ko ext4.ko -B vmlinux -o modules.btf
  btfkit merge program --embed program    # mend a program after an ordinary link
"""

import argparse

import btfkit

from .._sources.overwrite import without_outputs, write_embedded, write_merged
from . import console, flags
from .inputs import all_inputs, base_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.add_input(parser, "inputs", "FILE", "any file or directory that holds BTF", nargs="+")
    flags.add_output(parser, "where to write raw BTF (default: standard output)")
    flags.add_base(parser, "split the output on this base, as inputs may be")
    add("--standalone", action="store_true", help="fold the base into the output")
    add("--no-dedup", action="store_true", help="keep every type")
    flags.add_jobs(parser)
    flags.add_keep_going(parser)
    flags.add_embed(parser)


def run(args: argparse.Namespace) -> int:
    output, others = console.binary_output(args), all_inputs(args, "inputs", "embed")
    options = {
        "base": base_of(args),
        "standalone": args.standalone,
        "dedup": not args.no_dedup,
        "jobs": args.jobs,
        "keep_going": args.keep_going,
    }
    if args.embed:
        embedded = btfkit.embed(args.embed, args.inputs, **options)
        merged, btf = embedded.merged, embedded.btf
        with console.reader_may_leave():
            write_embedded(output, embedded.to_bytes(), args.embed, args.inputs, others)
    else:
        inputs = without_outputs(args.inputs, [output])
        btf = merged = btfkit.merge(inputs, **options)
        with console.reader_may_leave():
            data, is_whole = merged._table.view(), not merged.skipped
            sites = merged.inline.to_bytes() if merged.inline else None
            write_merged(output, data, inputs, others, is_whole=is_whole, sites=sites)
    if not args.quiet:
        count = sum(ids is not None for ids in merged._maps)
        before = _amount(merged._types_in, merged._bytes_in)
        after = _amount(len(btf), btf._table.byte_len)
        console.tell(f"merged {count:,} input{'s' * (count != 1)}: {before} -> {after}")
        if not args.embed and merged.inline:
            console.tell(f"the inlined calls are in {output}.inline")
    return console.FINDINGS if merged.skipped else console.DONE


def _amount(types: int, size: int) -> str:
    return f"{types:,} type{'s' * (types != 1)} in {size:,} bytes"
