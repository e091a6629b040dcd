/* What DWARF does not record: CO-RE accesses and the sections of externs. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define TAG(text) __attribute__((btf_decl_tag(text)))

struct mm_struct { unsigned long start_code; } __attribute__((preserve_access_index));
struct task_struct {
	struct mm_struct *mm;
	int tgid;
} __attribute__((preserve_access_index));
struct cred___absent { int no_such_field; };
struct sock { int unused; };
enum pid_type { PIDTYPE_TGID = 9 };
typedef struct { int first TAG("member"); } TAG("struct") noted_t TAG("typedef");

extern int LINUX_KERNEL_VERSION __kconfig;
extern char CONFIG_DEFAULT_HOSTNAME[8] __kconfig __weak;
extern const void bpf_prog_active __ksym __weak;
extern void bpf_rcu_read_lock(void) __ksym __weak;
extern struct task_struct *bpf_task_from_pid(int pid TAG("argument")) __ksym __weak;

noted_t noted TAG("variable");
long version, absent;
char LICENSE[] SEC("license") = "GPL";

SEC("raw_tp") TAG("function")
int own_pid(void *context TAG("parameter"))
{
	struct task_struct *task = (void *)bpf_get_current_task();

	version = LINUX_KERNEL_VERSION;
	absent = bpf_core_field_exists(((struct cred___absent *)0)->no_such_field);
	return BPF_CORE_READ(task, tgid) * 100 + bpf_core_enum_value(enum pid_type, PIDTYPE_TGID) +
	       10 * (bpf_core_type_size(struct sock) > 100);
}

SEC("tp_btf/sched_switch")
int externs(void *context)
{
	bpf_rcu_read_lock();
	return CONFIG_DEFAULT_HOSTNAME[0] + (long)&bpf_prog_active + !bpf_task_from_pid(1) +
	       bpf_core_type_id_local(struct mm_struct);
}
