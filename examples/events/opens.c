/* Remember the latest file that each process opened. For x86-64.
 *
 *   clang --target=bpf -O2 -g -c opens.c
 */
#define SEC(name) __attribute__((section(name), used))

typedef unsigned int u32;
typedef unsigned long long u64;

enum access { READ, WRITE, READ_WRITE };

struct open_event {
	u32 pid;
	enum access access : 2;
	_Bool creates : 1;
	char comm[16];
	char path[128];
};

struct {
	int (*type)[1]; /* BPF_MAP_TYPE_HASH */
	int (*max_entries)[1024];
	u32 *key;
	struct open_event *value;
} opens SEC(".maps");

struct pt_regs {
	unsigned long si, dx;
} __attribute__((preserve_access_index));

static long (*const bpf_map_update_elem)(void *, const void *, const void *, u64) = (void *)2;
static u64 (*const bpf_get_current_pid_tgid)(void) = (void *)14;
static long (*const bpf_get_current_comm)(void *, u32) = (void *)16;
static long (*const bpf_probe_read_user_str)(void *, u32, const void *) = (void *)114;

enum { SYS_OPENAT = 257, O_ACCMODE = 3, O_CREAT = 0100 };

SEC("tp_btf/sys_enter")
int on_open(u64 *arguments)
{
	struct pt_regs *registers = (void *)arguments[0];
	struct open_event event;

	if (arguments[1] != SYS_OPENAT)
		return 0;
	__builtin_memset(&event, 0, sizeof(event));
	event.pid = bpf_get_current_pid_tgid() >> 32;
	event.access = registers->dx & O_ACCMODE;
	event.creates = registers->dx & O_CREAT;
	bpf_get_current_comm(event.comm, sizeof(event.comm));
	bpf_probe_read_user_str(event.path, sizeof(event.path), (void *)registers->si);
	bpf_map_update_elem(&opens, &event.pid, &event, 0);
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
