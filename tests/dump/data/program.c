/* A CO-RE program as people write them, on the generated header. */
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_tracing.h>

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, u64);
} results SEC(".maps");

SEC("kprobe/vfs_read") int BPF_KPROBE(on_read, struct file *file)
{
	return BPF_CORE_READ(file, f_inode, i_ino) != 0;
}

/* The guest runs it as init: 1000 * pid, 100 if the parent is the idle task, and the name's start. */
SEC("raw_tp") int identify(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_first = BPF_CORE_READ(task, real_parent, tgid) == 0;

	return 1000 * task->tgid + (is_first == true) * 100 + (task->comm[0] == 'i');
}

char LICENSE[] SEC("license") = "GPL";
