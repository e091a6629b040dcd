/* A small stand-in for vmlinux.h. Every object that includes it repeats these types in its BTF. */
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef int pid_t;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next, *prev;
};

struct mm_struct;

struct task_struct {
	unsigned int flags;
	int prio;
	struct list_head tasks;
	struct mm_struct *mm;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	pid_t pid;
	pid_t tgid;
	struct task_struct *real_parent;
	char comm[16];
};

#pragma clang attribute pop

struct bpf_raw_tracepoint_args {
	u64 args[0];
};

enum event_kind { EVENT_EXEC, EVENT_EXIT, EVENT_FORK };

struct event {
	enum event_kind kind;
	pid_t pid;
	pid_t parent;
	u64 time_ns;
	char comm[16];
};

#define SEC(name) __attribute__((section(name), used))

/* A hash map from a process id to its latest event. */
#define EVENT_MAP(name)                   \
	struct {                          \
		int (*type)[1];           \
		int (*max_entries)[1024]; \
		pid_t *key;               \
		struct event *value;      \
	} name SEC(".maps")

static long (*const bpf_map_update_elem)(void *, const void *, const void *, u64) = (void *)2;
static u64 (*const bpf_ktime_get_ns)(void) = (void *)5;
static long (*const bpf_get_current_comm)(void *, u32) = (void *)16;
static struct task_struct *(*const bpf_get_current_task_btf)(void) = (void *)158;

static __attribute__((always_inline)) long record(void *map, enum event_kind kind)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct event event;

	__builtin_memset(&event, 0, sizeof(event));
	event.kind = kind;
	event.pid = task->tgid;
	event.parent = task->real_parent->tgid;
	event.time_ns = bpf_ktime_get_ns();
	bpf_get_current_comm(event.comm, sizeof(event.comm));
	return bpf_map_update_elem(map, &event.pid, &event, 0);
}

__attribute__((weak)) char LICENSE[] SEC("license") = "Dual MIT/GPL";
