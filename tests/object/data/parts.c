/* One of everything that an object can hold. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#define __wide(name, value) enum { name##_value = value } name

struct pair { int left; long right; };

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 64);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(pinning, LIBBPF_PIN_BY_NAME);
	__type(key, short);
	__type(value, struct pair);
} pairs SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_BLOOM_FILTER);
	__uint(value_size, 12);
	__uint(numa_node, 2);
	__wide(map_extra, 0x500000003);
} bloom SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 3);
	__type(key, int);
	__array(values, struct {
		__uint(type, BPF_MAP_TYPE_ARRAY);
		__uint(max_entries, 5);
		__type(key, int);
		__type(value, struct pair);
	});
} outer SEC(".maps");

static struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(key_size, 4);
	__array(values, int(void *));
} jumps SEC(".maps");

int first = 7;
struct pair second = { -1, 1L << 40 };
__weak int overridable = 9;
const volatile char greeting[8] = "hello";
long zeroed[3];
static volatile short tucked SEC(".data.extra") = 0x1234;
static volatile short counts[2] = { 5, 6 };

extern int LINUX_KERNEL_VERSION __kconfig;
extern const int bpf_prog_active __ksym __weak;
extern void bpf_rcu_read_lock(void) __ksym;
extern int elsewhere(int number);

static __noinline int twice(int number)
{
	static volatile int calls = 3;

	return 2 * number + calls++;
}

__noinline int shared(int number)
{
	return number + tucked + counts[1];
}

SEC("raw_tp/sys_enter") int enter(void *context)
{
	bpf_rcu_read_lock();
	bpf_tail_call(context, &jumps, 0);
	bpf_trace_printk("%d calls\n", 10, first);
	bpf_map_delete_elem(&pairs, context);
	return twice(LINUX_KERNEL_VERSION) + shared(bpf_prog_active) + elsewhere(second.right);
}

SEC("xdp") int pass(struct xdp_md *packet)
{
	return XDP_PASS;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
