/* Types whose layout or syntax a header can get wrong. */
#include <stdarg.h>

#define PACKED __attribute__((packed))

union wide { int n; } __attribute__((aligned(16)));
union PACKED five { int n; char bytes[5]; };
struct PACKED tight { char c; long n; short bits : 9, more : 15; };
struct PACKED looks_natural { int a, b; };
struct aligned { char c; int n __attribute__((aligned(64))); char tail; };
struct far { char c; char page __attribute__((aligned(65536))); };
#pragma pack(push, 2)
struct by_two { char c; long n; };
#pragma pack(pop)
struct gaps { char a : 3; int : 0; char b : 2, : 3, c : 2; long long : 40; long long d : 40; _Bool e : 1; };

enum PACKED byte { BYTE = 200 };
enum PACKED half { HALF = -200 };
enum __attribute__((mode(HI))) roomy { ROOMY = 1 };
enum __attribute__((mode(DI))) spacious { SPACIOUS = 1 };
enum least { LEAST = -9223372036854775807LL - 1 };
enum most { MOST = 18446744073709551615ULL };
enum later;
struct undefined;

struct everything {
	char before;
	struct looks_natural odd;
	union wide wide;
	union five five[3];
	struct tight tight;
	struct aligned aligned;
	struct far far;
	struct by_two by_two;
	struct gaps gaps;
	enum byte byte : 8;
	enum half half;
	enum roomy roomy;
	enum spacious spacious;
	enum least least;
	enum most most;
	enum later *later;
	enum { SHARED } one, two;
	struct { enum { INNER } e; } left, right;
	va_list arguments;
	long double extended;
#ifdef __SIZEOF_INT128__
	__int128 huge;
#endif
	const int table[2][3];
	int (*(*const callbacks[2])(struct undefined *, const char *restrict, ...))[4];
	const struct { int nested; };
	struct everything *next;
	struct {} nothing;
	char rest[];
} everything;
