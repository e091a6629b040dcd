/* One of everything that a query can meet. */
#define __user __attribute__((btf_type_tag("user")))
#define __rcu __attribute__((btf_type_tag("rcu")))
#define __tag(text) __attribute__((btf_decl_tag(text)))

typedef unsigned int u32;
typedef const volatile u32 reg_t;
typedef struct { int counter; } atomic_t;
typedef struct node node;

enum colour { RED, GREEN = 5, BLUE = -2 };
enum wide { HUGE = 0xFFFFFFFF00000001ULL };
enum flags { TOP_BIT = 0x80000000u };

struct hidden { int secret; };
struct opaque;

struct point { short x, y; };

struct node {
	char tag;
	node *next;
	union {
		struct {
			u32 low __tag("half");
			int sign : 3;
			u32 rest : 9;
		};
		unsigned long whole;
	};
	struct { struct point at[4]; } box;
	struct point *points;
	struct opaque *opaque;
	struct hidden *hidden;
	const char __user __rcu *text;
	reg_t reg;
	atomic_t refs;
	enum colour colour;
	long size;
	int grid[2][3];
	char name[];
} __tag("listed");

struct declarators {
	int *pointers[4];
	int (*to_array)[4];
	void (*callback)(int, char *, ...);
	int (*(*maker)(void))[3];
	char *const *volatile qualified;
	const char constants[2];
	void (*handlers[2])(void);
	int *restrict only;
};

struct packed { char a; int b; } __attribute__((packed));
struct straddling { char a; int b : 28; char c[3]; } __attribute__((packed));
struct wide_number { char a; __int128 b; };
union number { float single; double twice; _Bool truth; };

node head;
struct declarators declarators;
struct packed packed;
struct straddling straddling;
struct wide_number wide_number;
union number number;
enum wide wide;
enum flags flags;
static volatile int counter __attribute__((section(".data.stats"))) __tag("hot") = 1;
static volatile int second __attribute__((section(".data.stats"))) = 2;

extern int report(const char *format, ...) __attribute__((section(".ksyms")));

struct local_only { int pid; };

__tag("entry") long point(node *first __tag("nonnull"), unsigned long count)
{
	volatile struct local_only local = { count };

	return report("", local.pid) + counter + second + first->size;
}
