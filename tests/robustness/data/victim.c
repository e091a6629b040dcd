/* Uses one typedef in every way that an object can; the tests point it at hostile types.
 * All is weak or static, so that the object links with itself. */
#define SEC(name) __attribute__((section(name), used))
#define weak __attribute__((weak))
#define ksym __attribute__((section(".ksyms"))) weak

struct leaf { int x; } __attribute__((preserve_access_index));
typedef struct leaf victim;
struct root { victim v; int after; } __attribute__((preserve_access_index));
enum colour { RED, GREEN };

weak struct {
	int (*type)[1];
	int (*max_entries)[8];
	int *key;
	victim *value;
} table SEC(".maps");

weak victim variable = { 1 };
weak const volatile int enabled = 1;
static volatile enum colour colour;
extern victim kernel_variable ksym;
extern int kernel_function(victim *argument) ksym;
static void *(*const lookup)(void *map, const void *key) = (void *)1;

weak __attribute__((noinline)) int helper(victim *argument)
{
	return argument ? argument->x : 0;
}

weak SEC("raw_tp/event") int entry(struct root *root)
{
	int key = root->after + colour;

	if (enabled && __builtin_preserve_type_info(*root, 2))
		key += root->v.x + __builtin_preserve_type_info(variable, 1);
	return helper(lookup(&table, &key)) + kernel_function(&kernel_variable) + variable.x;
}

weak char LICENSE[] SEC("license") = "GPL";
