/* Makes clang use as much of the instruction set as the chosen -mcpu has. */
#define SEC(name) __attribute__((section(name)))
#define EACH_OPERATOR(x, y) \
	x += y; x -= 7; x *= y; x /= y; x %= y; x /= 13; x %= 11; x |= y; x &= y; x ^= y; \
	x <<= y; x >>= y; x >>= 3; x = -x;
#define EACH_COMPARISON(x, y) \
	if (x == y) x++; if (x != 3) y++; if (x > y) x++; if (x >= 5) y++; if (x < y) x++; \
	if (x <= y) y++; if (x & 8) x++;

volatile unsigned long ul, ul2;
volatile unsigned int ui, ui2;
volatile unsigned short us;
volatile unsigned char uc;
volatile long sl, sl2;
volatile int si, si2;
volatile short ss;
volatile signed char sc;
long wide;
int narrow;

static __attribute__((noinline)) long local(long x) { return x * sl; }

SEC("alu") int arithmetic(long (*callback)(long))
{
	EACH_OPERATOR(ul, ul2) EACH_OPERATOR(ui, ui2)
	EACH_COMPARISON(ul, ul2) EACH_COMPARISON(ui, ui2)
	EACH_COMPARISON(sl, sl2) EACH_COMPARISON(si, si2)
	sl = sc; sl = ss; sl = si; si = (signed char)(si + 1); sl = (short)(sl + 1); sl = (int)(sl * sl);
	uc = us; us = 1; ui = 2; ul = 0x8877665544332211;
	us = __builtin_bswap16(us); ui = __builtin_bswap32(ui); ul = __builtin_bswap64(ul);
	return local(sl) + callback(3);
}

unsigned long long load_byte(void *, unsigned long long) asm("llvm.bpf.load.byte");
unsigned long long load_word(void *, unsigned long long) asm("llvm.bpf.load.word");

SEC("socket") int packet(void *skb)
{
	return load_byte(skb, 14) + load_word(skb, ui);
}

#if __BPF_CPU_VERSION__ >= 3
#define EACH_ATOMIC(x) \
	__atomic_fetch_add(&x, 1, __ATOMIC_RELAXED); __atomic_fetch_or(&x, 2, __ATOMIC_RELAXED); \
	sl = __sync_fetch_and_add(&x, 1) + __sync_fetch_and_or(&x, 2) + __sync_fetch_and_and(&x, 3) + \
	     __sync_fetch_and_xor(&x, 4) + __sync_lock_test_and_set(&x, 5) + \
	     __sync_val_compare_and_swap(&x, 6, 7);

SEC("locks") int atomics(void)
{
	EACH_ATOMIC(wide) EACH_ATOMIC(narrow)
	return 0;
}
#endif

#if __BPF_CPU_VERSION__ >= 4
SEC("v4") int newest(int __attribute__((address_space(1))) *arena)
{
	EACH_OPERATOR(sl, sl2) EACH_OPERATOR(si, si2)
	__atomic_store_n(&wide, __atomic_load_n(&narrow, __ATOMIC_ACQUIRE), __ATOMIC_RELEASE);
	asm volatile goto("may_goto %l0" :::: done);
	*arena = 1;
	asm volatile goto("gotol %l0" :::: done);
	sl++;
done:
	return 0;
}
#endif
