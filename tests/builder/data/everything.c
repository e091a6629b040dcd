/* One of all that LLVM's BPF back end describes. builder_cases.everything is its twin. */
#define SEC(name) __attribute__((section(name), used))
#define DECL_TAG(text) __attribute__((btf_decl_tag(text)))
#define TYPE_TAG(text) __attribute__((btf_type_tag(text)))
#define UINT(name, value) int (*name)[value]
#define TYPE(name, type) typeof(type) *name

struct opaque;
union veiled;
typedef unsigned int pid DECL_TAG("on a typedef");
enum colour { RED, GREEN = 5, TOP = 0x80000000u };
enum delta { DOWN = -1, UP = 1 };
enum wide { HUGE = 0x123456789ull };
enum deep { ABYSS = -0x123456789ll };
enum __attribute__((packed)) tiny { ONE = 1 };

struct node {
	struct node *next;
	pid owner DECL_TAG("on a member");
	unsigned int low : 3;
	int : 0;
	enum tiny kind : 2;
	_Bool done;
	union {
		float single;
		double twice;
	};
	const volatile short grid[2][3];
	char *restrict text;
	const int TYPE_TAG("a") TYPE_TAG("b") *tagged;
	int (*print)(const char *, ...);
	struct opaque *hidden;
	union veiled *masked;
	enum colour colour;
	enum delta delta;
	enum wide wide;
	enum deep deep;
	unsigned __int128 big;
	unsigned char tail[];
} DECL_TAG("on a struct");

struct __attribute__((packed)) header {
	char tag;
	unsigned long long length;
};

struct {
	UINT(type, 1);
	TYPE(key, unsigned int);
	TYPE(value, struct header);
	UINT(max_entries, 8);
	UINT(map_flags, 1);
} counts SEC(".maps");

struct {
	UINT(type, 12);
	TYPE(key, unsigned int);
	UINT(max_entries, 2);
	struct {
		UINT(type, 2);
		TYPE(key, unsigned int);
		TYPE(value, struct header);
		UINT(max_entries, 1);
	} *values[];
} outer SEC(".maps");

struct {
	UINT(type, 3);
	UINT(key_size, 4);
	UINT(max_entries, 4);
	int (*values[])(void *);
} jumps SEC(".maps");

struct node *head DECL_TAG("on a variable");
static volatile char flag;
int limit = 7;
const volatile long long setting = 1;

static __attribute__((noinline)) int helper(int amount DECL_TAG("on a parameter"))
{
	return amount + flag;
}

#ifdef EXTERNS
extern unsigned int LINUX_KERNEL_VERSION __attribute__((section(".kconfig")));
extern const void bpf_prog_active __attribute__((section(".ksyms")));
extern int elsewhere;
extern void bpf_rcu_read_lock(void) __attribute__((section(".ksyms")));
extern int linked(int);
#endif

SEC("raw_tp") DECL_TAG("on a function") int entry(void *ctx)
{
#ifdef EXTERNS
	bpf_rcu_read_lock();
	limit = linked(LINUX_KERNEL_VERSION + elsewhere + (long)&bpf_prog_active);
#endif
	return helper(limit) + setting;
}

char LICENSE[] SEC("license") = "GPL";
