//! The state of the header's text, and the names that have been given out.

use hashbrown::{HashMap, HashSet};

use super::names::{self, Name, Namespace};
use super::order::{Order, Step};
use super::shape::Shapes;
use super::wrapper::Macros;
use super::{Effort, Kfunc, scalar, too_large};
use crate::format::{Btf, Kind, StrOffset, Type, TypeId};
use crate::render::text::{MAX_OUTPUT, Put};
use crate::{Error, Result};

/// Of pointers, arrays, functions and anonymous records in one declaration. clang stops at 256.
pub const MAX_NESTING: usize = 128;

/// What the text being written is part of.
#[derive(Clone, Copy, Default)]
pub struct Context {
    pub indent: usize,
    /// Constants defined here would not be visible outside.
    pub in_parameters: bool,
    /// Only a reader sees it, so it defines nothing.
    pub in_comment: bool,
    /// Pointers stay pointers even for a 32-bit machine, since no layout depends on them.
    pub has_real_pointers: bool,
    nesting: usize,
}

impl Context {
    pub fn nested(self, ty: Type) -> Result<Self> {
        if self.nesting >= MAX_NESTING {
            return Err(Error::limit(format!(
                "{ty} is nested past the limit of {MAX_NESTING} levels in one C declaration"
            )));
        }
        Ok(Self { nesting: self.nesting + 1, ..self })
    }
}

/// The first holder of a tag, which the declarations of that tag share.
struct Tag<'a> {
    name: Name<'a>,
    is_defined: bool,
}

pub struct Printer<'a> {
    pub btf: &'a Btf,
    pub shapes: &'a Shapes<'a>,
    pub order: &'a Order,
    pub effort: &'a Effort<'a>,
    pub text: Vec<u8>,
    pub macros: Macros,
    /// Typedefs, enumerators, functions and variables.
    pub identifiers: Namespace<'a>,
    pub printed_enums: HashSet<TypeId>,
    tags: Namespace<'a>,
    /// By name, and whether it is a union's.
    first_tags: HashMap<(&'a [u8], bool), Tag<'a>>,
    type_names: HashMap<TypeId, Name<'a>>,
}

impl<'a> Printer<'a> {
    pub fn new(
        shapes: &'a Shapes<'a>,
        order: &'a Order,
        kfuncs: &[Kfunc<'a>],
        effort: &'a Effort<'a>,
    ) -> Result<Self> {
        let btf = shapes.btf;
        let mut printer = Self {
            btf,
            shapes,
            order,
            effort,
            text: Vec::new(),
            macros: Macros::default(),
            identifiers: Namespace::default(),
            printed_enums: HashSet::new(),
            tags: Namespace::default(),
            first_tags: HashMap::new(),
            type_names: HashMap::new(),
        };
        let declared =
            order.steps.iter().map(|(Step::Declare(id) | Step::Define(id))| btf.get(*id));
        for ty in declared.chain(kfuncs.iter().map(|kfunc| kfunc.func)) {
            let name = printer.read(ty.name_offset())?;
            match ty.kind() {
                Kind::Typedef | Kind::Func | Kind::Var => printer.identifiers.reserve(name),
                Kind::Enum | Kind::Enum64 if ty.is_declaration() => {}
                _ => printer.tags.reserve(name),
            }
        }
        for enumerator in btf.all_types().flat_map(Type::enumerators) {
            printer.identifiers.reserve(effort.read(btf, enumerator.name)?);
        }
        Ok(printer)
    }

    pub fn read(&self, offset: StrOffset) -> Result<&'a [u8]> {
        self.effort.read(self.btf, offset)
    }

    pub fn has_printed(&self, bare_enum: Type) -> bool {
        self.printed_enums.contains(&bare_enum.id)
    }

    pub fn take_text(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.text)
    }

    /// Accounts for one more piece of text.
    pub fn advance(&self) -> Result<()> {
        if self.text.len() > MAX_OUTPUT {
            return Err(too_large());
        }
        self.effort.step()
    }

    pub fn new_line(&mut self, context: Context) -> Result<()> {
        self.text.push(b'\n');
        self.text.resize(self.text.len() + context.indent, b'\t');
        self.advance()
    }

    /// Writes an identifier, through a macro that renames it where it is a keyword.
    pub fn put_name(&mut self, name: &[u8]) {
        let is_keyword = names::is_c23_keyword(name);
        self.macros.c23 |= is_keyword;
        self.text.put(if is_keyword { "BTFKIT_C23(" } else { "" }).extend_from_slice(name);
        self.text.put(if is_keyword { ")" } else { "" });
    }

    /// Writes a use of a named struct, union, enum or typedef.
    pub fn put_type_name(&mut self, ty: Type<'a>) -> Result<()> {
        self.text.put(keyword(ty));
        let name = self.type_name(ty)?;
        // C23's own `bool` is the same type.
        if *name == *b"bool" && ty.kind() == Kind::Typedef && scalar::is_bool(ty.target()) {
            self.text.put("bool");
        } else {
            self.put_name(&name);
        }
        self.effort.spend(name.len())
    }

    /// A type's name in the header, chosen when it is first asked for.
    pub fn type_name(&mut self, ty: Type<'a>) -> Result<Name<'a>> {
        if let Some(name) = self.type_names.get(&ty.id) {
            return Ok(name.clone());
        }
        let text = self.read(ty.name_offset())?;
        let name = match ty.kind() {
            Kind::Struct | Kind::Union | Kind::Fwd => self.record_tag(ty, text),
            Kind::Enum | Kind::Enum64 if ty.is_declaration() => {
                self.tags.claim_made_up(names::identifier(text))
            }
            Kind::Enum | Kind::Enum64 => self.tags.claim(text),
            _ => self.identifiers.claim(text),
        };
        self.type_names.insert(ty.id, name.clone());
        Ok(name)
    }

    fn record_tag(&mut self, ty: Type, text: &'a [u8]) -> Name<'a> {
        let claim = || Tag { name: self.tags.claim(text), is_defined: false };
        let first = self.first_tags.entry((text, is_union(ty))).or_insert_with(claim);
        if ty.kind() != Kind::Fwd && std::mem::replace(&mut first.is_defined, true) {
            return self.tags.claim(text);
        }
        first.name.clone()
    }

    pub fn step(&mut self, step: Step) -> Result<()> {
        let context = Context::default();
        let (Step::Declare(id) | Step::Define(id)) = step;
        let ty = self.btf.get(id);
        match (step, ty.kind()) {
            (Step::Declare(_), _) => self.put_type_name(ty)?,
            (_, Kind::Struct | Kind::Union) => {
                self.put_type_name(ty)?;
                self.text.push(b' ');
                self.record_body(ty, context)?;
            }
            (_, Kind::Enum | Kind::Enum64) => self.enum_definition(ty, context)?,
            (_, Kind::Typedef) => {
                let name = self.type_name(ty)?;
                self.text.put("typedef ");
                self.declaration(ty.target().id, &name, context)?;
            }
            _ => self.external(ty)?,
        }
        self.text.put(";\n\n");
        self.advance()
    }

    pub fn kfunc(&mut self, kfunc: &Kfunc<'a>) -> Result<()> {
        self.external(kfunc.func)?;
        self.text.put(" __weak __ksym").put(if kfunc.is_fastcall { " __bpf_fastcall" } else { "" });
        self.text.put(";\n");
        self.advance()
    }

    fn external(&mut self, symbol: Type<'a>) -> Result<()> {
        let name = self.type_name(symbol)?;
        let context =
            Context { has_real_pointers: symbol.kind() == Kind::Func, ..Context::default() };
        self.text.put("extern ");
        self.declaration(symbol.target().id, &name, context)
    }
}

fn is_union(ty: Type) -> bool {
    ty.kind() == Kind::Union || ty.kind() == Kind::Fwd && ty.kind_flag()
}

/// `struct `, `union ` or `enum `; nothing for other kinds.
pub fn keyword(ty: Type) -> &'static str {
    match ty.kind() {
        _ if is_union(ty) => "union ",
        Kind::Struct | Kind::Fwd => "struct ",
        Kind::Enum | Kind::Enum64 => "enum ",
        _ => "",
    }
}
