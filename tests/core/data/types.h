/* The types of probes.c: as a program knows them, or with -DTARGET as another kernel has them. */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#ifndef TARGET

struct inner { int a; long b; };
struct cell { short x, y; };
struct outer {
	int first;
	unsigned char narrow;
	struct inner inner;
	union { int chosen; struct { short left, right; }; };
	struct cell grid[2][3];
	char name[16];
	void *link;
	int changes_sign;
	enum mood { SAD = -1, GLAD } mood;
	unsigned int low : 3, high : 7;
	int was_bits : 5;
	unsigned short becomes_bits;
	long tail[];
};
typedef struct { int p, q; } pair_t;
typedef int (*handler_t)(struct outer *, int);
union either { int i; char c[4]; };
struct stable { int id; struct inner *next; enum mood mood; char tag[4]; };
enum small { SMALL_A, SMALL_B };
enum negative { NEGATIVE_A = -1, NEGATIVE_B = 5 };
enum top_bit { TOP_A = 1, TOP_B = 0x80000000 };
enum wide { WIDE_A = 1, WIDE_B = 2 };
enum wide_negative { WIDE_NEGATIVE_A = -0x100000000 };

#else

#define tagged __attribute__((btf_type_tag("rcu")))
typedef const volatile long shielded_t;

struct inner { char pad[24]; shielded_t b; int a; };
struct cell { int pad; short y, x; };
struct outer {
	long pad;
	struct { union { struct { int first; }; long other; }; };
	unsigned long narrow;
	void tagged *link;
	short right, left;
	int chosen;
	struct inner inner;
	struct cell grid[3][5];
	char name[32];
	unsigned int changes_sign;
	enum mood { SAD = 3, GLAD } mood;
	unsigned long spacer : 29, high : 9, low : 2;
	int was_bits;
	unsigned short other_bits : 6, becomes_bits : 9;
	long tail[];
};
typedef struct { long pad; int q, p; } pair_t;
typedef long (*handler_t)(const struct outer *, char);
union either { char c[40]; int i; };
struct stable { long pad; char tag[4]; enum mood mood; struct inner tagged *next; const int id; };
enum small : signed char { SMALL_B = -128, SMALL_A = 127 };
enum negative { NEGATIVE_A = 0xfffffffe, NEGATIVE_B = 0 };
enum top_bit : short { TOP_A = -300, TOP_B = 7 };
enum wide { WIDE_A = 0xfedcba9876543210, WIDE_B = 0x80000000 };
enum wide_negative { WIDE_NEGATIVE_A = -3 };

#endif

#pragma clang attribute pop
