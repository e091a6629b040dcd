/* Every kind of type, in a program that loads. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#define TAG(text) __attribute__((btf_decl_tag(text)))

enum small { ONE = 1 } __attribute__((packed));
enum negative { MINUS = -1 };
enum wide { HUGE = 1ULL << 40 };
typedef int (*callback)(const char *restrict format, ...);
typedef long row[3];
struct later;

struct sample {
	float ratio TAG("member");
	double mean;
	unsigned low : 3, high : 9;
	enum negative sign : 2;
	enum wide wide;
	__int128 big;
	union {
		volatile int word;
		char bytes[4];
	};
	row grid[2];
	row *rows;
	callback call;
	const int __attribute__((btf_type_tag("user"))) *user;
	struct later *later;
	struct sample *next;
	_Bool flag;
	enum small last;
} TAG("struct");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, long);
} totals SEC(".maps");

struct sample sample TAG("variable");
int first = 1, second = 2;
static volatile int hidden = 3;
const volatile int setting = 4;

__noinline int twice(int value TAG("parameter"))
{
	return 2 * value;
}

static __noinline int plus_hidden(int value)
{
	return value + hidden;
}

SEC("raw_tp")
int program(void *context)
{
	return twice(first + second) + plus_hidden(setting) + sample.flag;
}

char LICENSE[] SEC("license") = "GPL";
