/* Control flow, inlining and an included file, for line records. */
#define SEC(name) __attribute__((section(name)))

static inline int clamp(int value, int limit)
{
	if (value > limit)
		return limit;
	return value < 0 ? 0 : value;
}

SEC("socket") int first(volatile int *p)
{
	p[0] = 11;
#include "step.inc"
	return 0;
}

SEC("socket")
int
second(volatile int *p)
{
	int total = 0;

	for (int i = 0; i < p[0]; i++) {
		switch (p[i & 7]) {
		case 1:
			total += clamp(p[1], 9);
			break;
		case 5:
			total -= clamp(p[2], p[3]);
			continue;
		default:
			asm volatile("r0 = r0" ::: "r0");
		}
		p[4] = total > 3 && p[5] ? total : 0x123456789ll >> p[6];
	}
	return total;
}

SEC("xdp") int constant(void)
{
	return 2;
}

void nothing(void)
{
}
