/* Count each exec, and remember the latest of each process. */
#include "kernel.h"

EVENT_MAP(execs);
u64 exec_count;

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	exec_count++;
	record(&execs, EVENT_EXEC);
	return 0;
}
