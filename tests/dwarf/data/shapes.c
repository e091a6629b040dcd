/* One of each kind of C type, with no header, so that it compiles for any machine. */
typedef unsigned char byte;
struct hidden;
enum __attribute__((packed)) tiny { TINY_LOW = -128, TINY_HIGH = 127 };
enum __attribute__((packed)) small { SMALL_HIGH = 200 };
enum __attribute__((packed)) medium { MEDIUM_HIGH = 40000 };
enum mixed { MIXED_LOW = -1, MIXED_BYTE = 200, MIXED_SHORT = 40000 };
enum top { TOP = 0x80000000u };
enum wide { WIDE = 0xfedcba9876543210ull };
enum deep { DEEP = -0x100000000ll, DEEP_HIGH = 0x80000000u };

struct bits {
	byte lead;
	unsigned a : 3;
	int b : 5;
	unsigned : 0;
	unsigned c : 17;
	enum top d : 32;
	_Bool e : 1;
};

struct __attribute__((packed)) tight {
	byte a : 7;
	unsigned b : 31;
	unsigned long long c : 60;
};

struct shapes {
	struct shapes *next;
	struct hidden *secret;
	const volatile int *restrict flags;
	int (*print)(const byte *, ...);
	short grid[2][3];
	union {
		float real;
		byte raw[4];
	};
	struct bits bits;
	struct tight tight;
	byte none[0];
	byte rest[];
};

struct shapes shapes;
enum tiny tiny;
enum small small;
enum medium medium;
enum mixed mixed;
enum wide wide;
enum deep deep;
static int calls = 1;
const double ratio = 1.5;

static __attribute__((noinline)) int count(int step)
{
	return calls += step;
}

int visit(struct shapes *first, int depth, ...)
{
	struct local { int only; } volatile here = { depth };
	return count(first->grid[1][2]) + here.only;
}
