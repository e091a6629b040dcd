/* One function for each question. Compiled against any types, it returns the answer for them. */

#include "types.h"

#define PROBE(name, value) unsigned long name(struct outer *o, pair_t *pair) { return value; }
#define INFO(name, field, kind) PROBE(name, __builtin_preserve_field_info(field, kind))
#define FIELD(name, field) \
	INFO(name##_offset, field, 0) INFO(name##_size, field, 1) INFO(name##_exists, field, 2)
#define SCALAR(name, field) \
	FIELD(name, field) INFO(name##_signed, field, 3) \
	INFO(name##_left_shift, field, 4) INFO(name##_right_shift, field, 5)
#define TYPE(name, type) \
	PROBE(name##_exists, __builtin_preserve_type_info(*(type *)0, 0)) \
	PROBE(name##_size, __builtin_preserve_type_info(*(type *)0, 1))
#define VALUE(type, name) \
	PROBE(has_##name, __builtin_preserve_enum_value(*(enum type *)name, 0)) \
	PROBE(value_of_##name, __builtin_preserve_enum_value(*(enum type *)name, 1))

SCALAR(first, o->first)
SCALAR(narrow, o->narrow)
SCALAR(nested, o->inner.b)
SCALAR(chosen, o->chosen)
SCALAR(left, o->left)
SCALAR(in_grid, o->grid[1][2].y)
SCALAR(letter, o->name[9])
SCALAR(changes_sign, o->changes_sign)
SCALAR(mood, o->mood)
SCALAR(of_typedef, pair->q)
SCALAR(of_third, o[2].first)
FIELD(inner, o->inner)
FIELD(name, o->name)
FIELD(link, o->link)
FIELD(flexible, o->tail[7])
SCALAR(bits_low, o->low)
SCALAR(bits_high, o->high)
SCALAR(bits_no_more, o->was_bits)
SCALAR(bits_now, o->becomes_bits)

TYPE(struct_outer, struct outer)
TYPE(union_either, union either)
TYPE(typedef_pair, pair_t)
TYPE(typedef_handler, handler_t)
TYPE(enum_wide, enum wide)
PROBE(stable_matches, __builtin_preserve_type_info(*(struct stable *)0, 2))
PROBE(target_id, __builtin_btf_type_id(*(struct inner *)0, 1))
PROBE(local_id, __builtin_btf_type_id(*(struct cell *)0, 0))

VALUE(small, SMALL_A)
VALUE(small, SMALL_B)
VALUE(negative, NEGATIVE_A)
VALUE(negative, NEGATIVE_B)
VALUE(top_bit, TOP_A)
VALUE(top_bit, TOP_B)
VALUE(wide, WIDE_A)
VALUE(wide, WIDE_B)
VALUE(wide_negative, WIDE_NEGATIVE_A)

/* These put the offset in a load or a store. */
PROBE(load, o->inner.a)
PROBE(resized_load, o->narrow)
void store(struct outer *o, short value) { o->left = value; o->chosen = 7; }
