/* What libbpf supplies at load, and CO-RE records. */
#include <linux/bpf.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

extern unsigned LINUX_KERNEL_VERSION __kconfig;
extern _Bool CONFIG_ABSENT __kconfig __weak;
extern const void no_such_symbol __ksym __weak;
extern void no_such_function(int, long) __ksym __weak;

enum pid_type { PIDTYPE_SID = 1ULL << 40 };

struct task_struct {
	int tgid;
	int pid;
} __attribute__((preserve_access_index));

volatile int never;

SEC("raw_tp")
int program(void *context)
{
	struct task_struct *task = (void *)bpf_get_current_task_btf();

#ifdef CALL
	no_such_function(1, 2);
#endif
	if (never)
		return LINUX_KERNEL_VERSION + CONFIG_ABSENT + !&no_such_symbol;
	return 10 * task->pid + bpf_core_enum_value(enum pid_type, PIDTYPE_SID);
}

char LICENSE[] SEC("license") = "GPL";
