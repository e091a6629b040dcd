/* Maps, pruning and variables in every kind of section. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

struct far { long unused; };
struct near { struct far *far; int depth; };
union choice { int number; struct far *far; };
typedef struct aliased { int first; } aliased_t;
struct in_array { int cell; };
struct in_prototype { int argument; };
struct tagged { int counted; };
struct key { __u32 pid; const struct far *hint; };
struct value {
	__u64 hits;
	struct near *near;
	union choice *choice;
	const aliased_t *aliased;
	struct in_array (*rows)[2];
	struct { struct far *far; } *anonymous;
	int (*callback)(struct in_prototype *);
	struct tagged __attribute__((btf_type_tag("outer"))) __attribute__((btf_type_tag("inner"))) *tagged;
	unsigned mode : 3;
	enum { OFF, ON = -1 } state;
	enum big { BIG = 1ull << 40 } big;
};
struct inner_value { int deep; };

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16);
	__type(key, struct key);
	__type(value, struct value);
} hits SEC(".maps");

struct inner {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, struct inner_value);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 2);
	__type(key, int);
	__array(values, struct inner);
} outer SEC(".maps");

const volatile int limit = 40;
int seen, grid[2][3] = { { 1 } };
static volatile short quiet = 2;
__weak long spare;
float weight SEC(".data.weights") = 1;
_Bool armed;
char LICENSE[] SEC("license") = "GPL";

static __noinline int bump(struct value *value, int step)
{
	static int calls;

	return value->hits += step + calls++;
}

__noinline int twice(int number)
{
	struct only_local { int unseen; } local = { number };

	return local.unseen * 2;
}

SEC("raw_tp")
int count(void *context)
{
	struct key key = { .pid = 7 };
	struct value *value = bpf_map_lookup_elem(&hits, &key);

	if (value)
		return bump(value, seen);
	bpf_printk("no value for %d", key.pid);
	for (int row = 0; row < 2; row++)
		seen += grid[row][0];
	return limit + twice(seen) + quiet - 2;
}
