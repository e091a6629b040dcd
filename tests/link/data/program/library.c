#include "shared.h"

struct task_struct { int tgid; } __attribute__((preserve_access_index));
struct marker { char unique[3]; };

struct tallies tallies SEC(".maps");
int table[] = { 10, 20, 30 };
int factor = 7;
static volatile int bias = 1000;

static __noinline int adjust(int value) { return value + bias; }
__noinline int scale(int chosen) { return chosen * 3; }
__hidden long total(struct tally *tally) { return tally->sum + tally->calls; }

int add(int amount)
{
	int key = 0;
	struct tally *tally = bpf_map_lookup_elem(&tallies, &key);

	if (!tally || !LINUX_KERNEL_VERSION)
		return 0;
	tally->calls++;
	tally->sum += adjust(amount);
	return 1;
}

int own_pid_matches(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return BPF_CORE_READ(task, tgid) == bpf_get_current_pid_tgid() >> 32;
}

static long add_index(__u32 index, int *sum)
{
	*sum += index;
	return 0;
}

SEC("raw_tp") int callback(void *ctx)
{
	int sum = 0;

	bpf_loop(5, add_index, &sum, 0);
	return sum;
}

SEC("raw_tp") int marker_id(void *ctx) { return bpf_core_type_id_local(struct marker); }

char LICENSE[] SEC("license") = "GPL";
