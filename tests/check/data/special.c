/* Locks, lists, trees and kptrs, as the kernel wants them. */
#define TAG(text) __attribute__((btf_type_tag(text)))
#define CONTAINS(text) __attribute__((btf_decl_tag("contains:" text)))
#define OPAQUE(name, words) struct name { unsigned long long opaque[words]; }

struct bpf_spin_lock { unsigned value; };
struct bpf_refcount { unsigned value; };
OPAQUE(bpf_list_head, 2);
OPAQUE(bpf_list_node, 3);
OPAQUE(bpf_rb_root, 2);
OPAQUE(bpf_rb_node, 4);

#ifndef CASE
struct task_struct { int pid; };
struct file { int mode; };
struct own { long value; struct bpf_spin_lock lock; };

struct leaf {
	struct bpf_list_node link;
	struct bpf_rb_node branch;
	struct bpf_refcount count;
	struct own TAG("kptr") *own;
};

struct pair {
	struct task_struct TAG("kptr") *tasks[2];
	struct file TAG("kptr_untrusted") *volatile file;
};

struct owner {
	struct bpf_spin_lock lock;
	int number;
	struct bpf_list_head lists[2] CONTAINS("leaf:link");
	struct bpf_rb_root tree CONTAINS("leaf:branch");
	struct pair pairs[2];
	struct own TAG("percpu_kptr") *shared;
};

struct leaf leaf;
struct owner owner;
#endif
