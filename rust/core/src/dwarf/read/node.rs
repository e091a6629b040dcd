//! What is kept of an entry. Rarer attributes are read again from the file when they are needed.

use gimli::DwTag;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tag {
    Base,
    Pointer,
    Const,
    Volatile,
    Restrict,
    Typedef,
    /// A qualifier that BTF lacks, such as `_Atomic`: it stands for the type beneath.
    Transparent,
    Array,
    /// Fortran's `character`.
    String,
    Subrange,
    Struct,
    Union,
    Enum,
    Prototype,
    MemberPointer,
    Unspecified,
    /// Any other type.
    Foreign,
    VariantPart,
    Variant,
    Member,
    Inheritance,
    Enumerator,
    Parameter,
    Ellipsis,
    Function,
    Variable,
    CommonBlock,
    Annotation,
    Import,
    /// A namespace or a module.
    Namespace,
    /// Not kept, but its parent gets [`Flags::TEMPLATE`].
    TemplateArgument,
    /// Not kept; its children count as its parent's.
    Ignored,
    /// Not kept, and nor is anything under it.
    Pruned,
}

const DW_TAG_LLVM_PTRAUTH_TYPE: DwTag = DwTag(0x4300);
const DW_TAG_LLVM_ANNOTATION: DwTag = DwTag(0x6000);
const DW_TAG_GNU_ANNOTATION: DwTag = DwTag(0x6001);

impl Tag {
    #[allow(non_upper_case_globals)]
    pub fn of(tag: DwTag, has_size: bool) -> Self {
        use gimli::constants::*;
        match tag {
            DW_TAG_base_type => Self::Base,
            DW_TAG_pointer_type | DW_TAG_reference_type | DW_TAG_rvalue_reference_type => {
                Self::Pointer
            }
            DW_TAG_const_type | DW_TAG_immutable_type => Self::Const,
            DW_TAG_volatile_type => Self::Volatile,
            DW_TAG_restrict_type => Self::Restrict,
            DW_TAG_typedef | DW_TAG_template_alias => Self::Typedef,
            DW_TAG_atomic_type
            | DW_TAG_packed_type
            | DW_TAG_shared_type
            | DW_TAG_LLVM_PTRAUTH_TYPE => Self::Transparent,
            DW_TAG_array_type => Self::Array,
            DW_TAG_subrange_type => Self::Subrange,
            DW_TAG_structure_type | DW_TAG_class_type | DW_TAG_interface_type => Self::Struct,
            DW_TAG_union_type => Self::Union,
            DW_TAG_enumeration_type => Self::Enum,
            DW_TAG_subroutine_type => Self::Prototype,
            DW_TAG_ptr_to_member_type => Self::MemberPointer,
            DW_TAG_unspecified_type => Self::Unspecified,
            DW_TAG_string_type => Self::String,
            DW_TAG_set_type | DW_TAG_file_type | DW_TAG_coarray_type | DW_TAG_dynamic_type => {
                Self::Foreign
            }
            DW_TAG_variant_part => Self::VariantPart,
            DW_TAG_variant => Self::Variant,
            DW_TAG_member => Self::Member,
            DW_TAG_inheritance => Self::Inheritance,
            DW_TAG_enumerator => Self::Enumerator,
            DW_TAG_formal_parameter => Self::Parameter,
            DW_TAG_unspecified_parameters => Self::Ellipsis,
            DW_TAG_subprogram => Self::Function,
            DW_TAG_variable => Self::Variable,
            DW_TAG_common_block => Self::CommonBlock,
            DW_TAG_LLVM_ANNOTATION | DW_TAG_GNU_ANNOTATION => Self::Annotation,
            DW_TAG_imported_unit => Self::Import,
            DW_TAG_namespace | DW_TAG_module => Self::Namespace,
            DW_TAG_template_type_parameter
            | DW_TAG_template_value_parameter
            | DW_TAG_GNU_template_template_param
            | DW_TAG_GNU_template_parameter_pack => Self::TemplateArgument,
            DW_TAG_inlined_subroutine
            | DW_TAG_call_site
            | DW_TAG_GNU_call_site
            | DW_TAG_entry_point => Self::Pruned,
            _ if has_size => Self::Foreign,
            _ => Self::Ignored,
        }
    }

    #[inline(always)]
    pub fn is_any<const N: usize>(self, tags: [Self; N]) -> bool {
        tags.iter().fold(0u64, |set, &tag| set | 1 << tag as u8) >> self as u8 & 1 != 0
    }

    /// Whether it is only a part of its parent, as most entries are.
    pub fn is_item(self) -> bool {
        self.is_any([Self::Member, Self::Parameter, Self::Enumerator, Self::Subrange])
    }

    pub fn is_kept(self) -> bool {
        !matches!(self, Self::TemplateArgument | Self::Ignored | Self::Pruned)
    }
}

/// Which attributes an entry has, and what [`Node::value`] means.
#[derive(Clone, Copy, Default)]
pub struct Flags(u32);

impl Flags {
    pub const NONE: Self = Self(0);
    pub const DECLARATION: Self = Self(1);
    /// The entry lies inside a function.
    pub const LOCAL: Self = Self(1 << 1);
    pub const SIZE: Self = Self(1 << 2);
    pub const VALUE: Self = Self(1 << 3);
    /// The value is worked out at run time.
    pub const COMPUTED: Self = Self(1 << 4);
    /// A member's value counts bits, not bytes.
    pub const IN_BITS: Self = Self(1 << 5);
    /// A subrange's value is its count, not its upper bound.
    pub const COUNT: Self = Self(1 << 6);
    pub const BIT_OFFSET: Self = Self(1 << 7);
    pub const LOWER_BOUND: Self = Self(1 << 8);
    pub const ABSTRACT_ORIGIN: Self = Self(1 << 9);
    pub const SPECIFICATION: Self = Self(1 << 10);
    pub const SIGNATURE: Self = Self(1 << 11);
    pub const ANNOTATION: Self = Self(1 << 12);
    pub const CODE: Self = Self(1 << 13);
    pub const LOCATION: Self = Self(1 << 14);
    pub const LINKAGE_NAME: Self = Self(1 << 15);
    pub const INLINE: Self = Self(1 << 16);
    pub const EXTERNAL: Self = Self(1 << 17);
    /// It states a byte order, an order of dimensions, a stride, or where its data or length is.
    pub const LAYOUT: Self = Self(1 << 18);
    pub const TEMPLATE: Self = Self(1 << 19);
    /// No node has it: the entry lies inside one that is [`Tag::Pruned`].
    pub const PRUNED: Self = Self(1 << 31);

    #[inline]
    pub fn has(self, any: Self) -> bool {
        self.0 & any.0 != 0
    }

    #[inline]
    pub fn set(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub fn clear(&mut self, other: Self) {
        self.0 &= !other.0;
    }
}

impl std::ops::BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    /// Where the entry starts, counting the bytes of all the tree's units end to end.
    pub position: u32,
    /// The index of the first node that is not under this one.
    pub end: u32,
    /// A key for [`super::Tree::name`]; 0 is no name, but another may be empty too.
    pub name: u32,
    /// The position of its type; 0 is none.
    pub target: u32,
    /// `u32::MAX` stands for anything larger too.
    pub byte_size: u32,
    pub bit_size: u32,
    /// A member's offset, an enumerator's value, a subrange's bound, or the encoding of a base type
    /// or an enum.
    pub value: u64,
    pub flags: Flags,
    pub tag: Tag,
}

impl Node {
    #[inline]
    pub fn has(&self, any: Flags) -> bool {
        self.flags.has(any)
    }
}
