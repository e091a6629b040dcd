/* Count each exit, and remember the latest of each process. */
#include "kernel.h"

EVENT_MAP(exits);
u64 exit_count;

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
	exit_count++;
	record(&exits, EVENT_EXIT);
	return 0;
}
