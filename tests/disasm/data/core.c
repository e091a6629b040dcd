/* Every kind of CO-RE record, on every form of root and path. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct foo {
	int a;
	struct { int q[4]; union { char c; unsigned flag : 3; }; };
	struct inner { long x[2][3]; } i;
};
typedef struct foo foo_t;
union both { int n; };
struct task_struct { int pid; int no_such_field; };
#pragma clang attribute pop

struct opaque;
enum sign { BELOW = -2, ABOVE };
enum top { TOP = 0x80000000 };
enum wide { WIDE = 0xfedcba9876543210 };
enum deep { DEEP = -(1L << 40) };
typedef enum sign sign_t;
enum rpm_status { RPM_INVALID = -7 };
volatile long out;

SEC("fields") int on_fields(struct foo *f, const volatile foo_t *t, union both *u)
{
	out = f->a + f[1].q[2] + t->i.x[1][2] + f->c + u->n + (long)&f[2];
	out = bpf_core_field_size(f->i) + bpf_core_field_exists(t->a) + BPF_CORE_READ_BITFIELD(f, flag);
	return 0;
}

SEC("types") int on_types(void)
{
	out = bpf_core_type_size(foo_t) + bpf_core_type_exists(union both);
	out = bpf_core_type_matches(struct foo) + bpf_core_type_id_kernel(enum sign);
	out = bpf_core_type_id_local(struct { int z; }) + bpf_core_type_id_local(const volatile int);
	out = bpf_core_type_id_local(char *) + bpf_core_type_id_local(int[3]);
	out = bpf_core_type_id_local(struct opaque);
	out = bpf_core_enum_value(enum sign, BELOW) + bpf_core_enum_value_exists(sign_t, ABOVE);
	out = bpf_core_enum_value(enum top, TOP) + bpf_core_enum_value(enum wide, WIDE);
	out = bpf_core_enum_value(enum deep, DEEP);
	return 0;
}

SEC("kernel") int on_kernel(struct task_struct *task)
{
	out = bpf_core_enum_value(enum rpm_status, RPM_INVALID);
	out = bpf_core_field_exists(task->no_such_field);
	return task->pid + task->no_such_field;
}
