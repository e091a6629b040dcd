//! `.BTF.ext`: function, line and CO-RE records.
//!
//! On the wire their strings are offsets into the sibling BTF. Here they are text, so records can
//! move from one table to another. Instruction offsets are bytes from the start of the ELF section.

use hashbrown::HashMap;

use super::strings::LongStrings;
use super::{Appender, Btf, ByteOrder, TypeId};
use crate::{Error, Result};

const HEADER_LEN: usize = 32;
const COLUMN_BITS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FuncRecord<'a> {
    pub section: &'a [u8],
    pub byte_offset: u32,
    pub type_id: TypeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRecord<'a> {
    pub section: &'a [u8],
    pub byte_offset: u32,
    pub file: &'a [u8],
    pub line: u32,
    pub column: u32,
    pub text: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CoreRecord<'a> {
    pub section: &'a [u8],
    pub byte_offset: u32,
    pub type_id: TypeId,
    pub access: &'a [u8],
    pub kind: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ext<'a> {
    pub funcs: Vec<FuncRecord<'a>>,
    pub lines: Vec<LineRecord<'a>>,
    pub core: Vec<CoreRecord<'a>>,
    /// The section held fields of a later format, which writing would lose.
    pub has_unknown_fields: bool,
}

impl<'a> Ext<'a> {
    pub fn parse(bytes: &[u8], btf: &'a Btf) -> Result<Self> {
        Self::parse_parts(bytes, btf).map_err(|error| error.context(".BTF.ext"))
    }

    fn parse_parts(bytes: &[u8], btf: &'a Btf) -> Result<Self> {
        let order = ByteOrder::of_magic(bytes)
            .ok_or_else(|| Error::format("it does not start with the magic number"))?;
        let header_len = order.word_at(bytes, 4).unwrap_or(0) as usize;
        if header_len < 24 || header_len > bytes.len() {
            return Err(Error::format("its header is cut short or damaged"));
        }
        let has_unknown_fields = bytes[..header_len].iter().skip(HEADER_LEN).any(|&byte| byte != 0);
        let strings = &Strings { btf, long: LongStrings::default() };
        let mut reader = Reader { bytes, order, header_len, strings, has_unknown_fields };
        let string = |offset| strings.get(offset);
        let id = |id| btf.try_get(id).map(|ty| ty.id);
        let funcs = reader.part("function", 8, |section, [byte_offset, func]| {
            Ok(FuncRecord { section, byte_offset, type_id: id(func)? })
        })?;
        let lines = reader.part("line", 16, |section, [byte_offset, file, text, position]| {
            let (line, column) = (position >> COLUMN_BITS, position % (1 << COLUMN_BITS));
            let (file, text) = (string(file)?, string(text)?);
            Ok(LineRecord { section, byte_offset, file, line, column, text })
        })?;
        let core = reader.part("CO-RE", 24, |section, [byte_offset, root, access, kind]| {
            Ok(CoreRecord {
                section,
                byte_offset,
                type_id: id(root)?,
                access: string(access)?,
                kind,
            })
        })?;
        Ok(Self { funcs, lines, core, has_unknown_fields: reader.has_unknown_fields })
    }

    /// The section's bytes. Its strings go into `table`, which must become the sibling BTF.
    ///
    /// A column past 1023 is written as 1023, since it would spill into the line number.
    pub fn write(&self, table: &mut Appender) -> Result<Vec<u8>> {
        if self.has_unknown_fields {
            return Err(Error::usage(".BTF.ext has fields of a later format, which would be lost"));
        }
        let end_id = table.next_id();
        let id = |id| match id < end_id {
            true => Ok(id),
            false => {
                Err(Error::usage(format!(".BTF.ext would name type [{id}], which is missing")))
            }
        };
        let funcs = write_part(table, &self.funcs, |_, func| {
            Ok((func.section, [func.byte_offset, id(func.type_id)?]))
        })?;
        let lines = write_part(table, &self.lines, |table, line| {
            if line.line >> (32 - COLUMN_BITS) != 0 {
                return Err(Error::usage(format!("line {} does not fit in .BTF.ext", line.line)));
            }
            let position = line.line << COLUMN_BITS | line.column.min((1 << COLUMN_BITS) - 1);
            let (file, text) = (table.string(line.file)?, table.string(line.text)?);
            Ok((line.section, [line.byte_offset, file, text, position]))
        })?;
        let core = write_part(table, &self.core, |table, core| {
            let access = table.string(core.access)?;
            Ok((core.section, [core.byte_offset, id(core.type_id)?, access, core.kind]))
        })?;
        let (mut header, mut offset) = (vec![HEADER_LEN as u32], 0);
        for part in [&funcs, &lines, &core] {
            let end = u32::try_from(offset as usize + part.len() * 4)
                .map_err(|_| Error::limit("the limit is 4 GiB of .BTF.ext"))?;
            header.extend([offset, end - offset]);
            offset = end;
        }
        let order = table.byte_order();
        let words = [header, funcs, lines, core].into_iter().flatten();
        Ok(order.lead().into_iter().chain(words.flat_map(|word| order.encode(word))).collect())
    }
}

struct Strings<'a> {
    btf: &'a Btf,
    long: LongStrings,
}

impl<'a> Strings<'a> {
    fn get(&self, offset: u32) -> Result<&'a [u8]> {
        if offset >= self.btf.end_string() {
            return Err(Error::format(format!(
                "string offset {offset} is past the strings of .BTF"
            )));
        }
        let text = self.btf.string(offset);
        self.long.count(text).map(|()| text)
    }
}

struct Reader<'a, 'b> {
    bytes: &'b [u8],
    order: ByteOrder,
    header_len: usize,
    strings: &'b Strings<'a>,
    has_unknown_fields: bool,
}

impl<'a> Reader<'a, '_> {
    /// Reads the part whose offset and length are at byte `field` of the header.
    fn part<const WORDS: usize, T>(
        &mut self,
        name: &str,
        field: usize,
        record: impl Fn(&'a [u8], [u32; WORDS]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (order, mut records) = (self.order, Vec::new());
        let header_word =
            |at| order.word_at(&self.bytes[..self.header_len], at).unwrap_or(0) as usize;
        let (offset, len) = (header_word(field), header_word(field + 4));
        if len == 0 {
            return Ok(records);
        }
        let cut = || Error::format(format!("its {name} records are cut short"));
        let part = self.bytes[self.header_len..].get(offset..).and_then(|rest| rest.get(..len));
        let part = part.ok_or_else(cut)?;
        let stride = order.word_at(part, 0).ok_or_else(cut)? as usize;
        let mut rest = &part[4..];
        if stride < WORDS * 4 || !stride.is_multiple_of(4) {
            return Err(Error::format(format!(
                "its {name} records claim to be {stride} bytes long"
            )));
        }
        while !rest.is_empty() {
            let (section, count) =
                order.word_at(rest, 0).zip(order.word_at(rest, 4)).ok_or_else(cut)?;
            let group;
            (group, rest) = rest[8..]
                .split_at_checked(stride.saturating_mul(count as usize))
                .ok_or_else(cut)?;
            let section = self.strings.get(section)?;
            for bytes in group.chunks_exact(stride) {
                self.strings.long.count(section)?;
                self.has_unknown_fields |= bytes[WORDS * 4..].iter().any(|&byte| byte != 0);
                let words = std::array::from_fn(|n| order.word_at(bytes, n * 4).unwrap_or(0));
                let place =
                    |error: Error| error.context(format!("{name} record {}", records.len()));
                records.push(record(section, words).map_err(place)?);
            }
        }
        Ok(records)
    }
}

/// One group for each section, in order of first appearance. No records give no words at all.
fn write_part<'a, const WORDS: usize, T>(
    table: &mut Appender,
    records: &[T],
    encode: impl Fn(&mut Appender, &T) -> Result<(&'a [u8], [u32; WORDS])>,
) -> Result<Vec<u32>> {
    let (mut groups, mut group_of) = (Vec::<Vec<u32>>::new(), HashMap::new());
    for record in records {
        let (section, words) = encode(table, record)?;
        let section = table.string(section)?;
        let index = *group_of.entry(section).or_insert_with(|| {
            groups.push(vec![section, 0]);
            groups.len() - 1
        });
        groups[index][1] += 1;
        groups[index].extend(words);
    }
    let size = (!records.is_empty()).then_some(WORDS as u32 * 4);
    Ok(size.into_iter().chain(groups.into_iter().flatten()).collect())
}
