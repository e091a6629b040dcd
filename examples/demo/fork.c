/* Count each fork, and remember the latest of each process. */
#include "kernel.h"

EVENT_MAP(forks);
u64 fork_count;

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	fork_count++;
	record(&forks, EVENT_FORK);
	return 0;
}
