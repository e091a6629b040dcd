/* Reads the running task through types that are nothing like the kernel's. */

#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
typedef struct { int counter; } atomic_t;
struct mm_struct { unsigned long start_code; atomic_t mm_users; };
struct task_struct {
	char comm[16];
	unsigned int sched_reset_on_fork : 1, in_execve : 1;
	struct mm_struct *mm;
	int pid, static_prio;
	unsigned long flags; /* 4 bytes in the kernel */
};
struct task_struct___old { long state; };
struct sk_buff { unsigned char pkt_type : 3, ip_summed : 2; };
struct list_head { struct list_head *next, *prev; };
#pragma clang attribute pop

enum pid_type { PIDTYPE_SID };
enum perf_event_state { PERF_EVENT_STATE_ERROR = -100 };
enum perf_callchain_context { PERF_CONTEXT_USER = 1ULL << 40 };

unsigned long values[16];
unsigned char pattern[512];

SEC("raw_tp") int reads(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_struct___old *old = (void *)task;
	struct sk_buff *packet = (void *)pattern;
	unsigned long *next = values;

	for (int i = 0; i < sizeof(pattern); i++)
		pattern[i] = i * 37 + 11;
	*next++ = task->pid;
	*next++ = task->static_prio;
	*next++ = task->comm[1];
	*next++ = task->flags;
	*next++ = BPF_CORE_READ(task, mm, start_code);
	*next++ = BPF_CORE_READ(task, mm, mm_users.counter);
	*next++ = bpf_core_field_exists(old->state) ? old->state : 77;
	*next++ = BPF_CORE_READ_BITFIELD_PROBED(packet, pkt_type);
	*next++ = BPF_CORE_READ_BITFIELD_PROBED(packet, ip_summed);
	*next++ = bpf_core_type_size(struct task_struct);
	*next++ = bpf_core_type_matches(struct list_head);
	*next++ = bpf_core_enum_value(enum pid_type, PIDTYPE_SID);
	*next++ = bpf_core_enum_value(enum perf_event_state, PERF_EVENT_STATE_ERROR);
	*next++ = bpf_core_enum_value(enum perf_callchain_context, PERF_CONTEXT_USER);
	*next++ = bpf_core_type_id_local(struct sk_buff);
	*next++ = bpf_core_type_id_kernel(struct sk_buff);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
