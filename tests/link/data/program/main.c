/* Uses one of everything that library.c defines, and has namesakes of its statics. */
#include "shared.h"

extern struct tallies tallies SEC(".maps");
extern int add(int amount);
extern int own_pid_matches(void);
extern int table[];
extern __hidden long total(struct tally *tally);

__weak int factor = 2;
static volatile int bias = 100;

__weak __noinline int scale(int fallback) { return fallback; }
static __noinline int adjust(int value) { return value + bias; }

SEC("raw_tp") int entry(void *ctx)
{
	int key = 0;
	struct tally *tally = bpf_map_lookup_elem(&tallies, &key);

	if (!tally || LINUX_KERNEL_VERSION < KERNEL_VERSION(6, 1, 0) || !own_pid_matches())
		return -1;
	bpf_rcu_read_lock();
	bpf_rcu_read_unlock();
	add(table[2]);
	add(factor);
	return scale(adjust(total(tally)));
}

char LICENSE[] SEC("license") = "GPL";
