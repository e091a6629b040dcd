/* Linked with shapes.c: it repeats some of its types, and defines what that only declares. */
typedef unsigned char byte;
struct hidden { byte key[16]; };
struct shapes;
enum top { TOP = 0x80000000u };
struct bits {
	byte lead;
	unsigned a : 3;
	int b : 5;
	unsigned : 0;
	unsigned c : 17;
	enum top d : 32;
	_Bool e : 1;
};

int visit(struct shapes *first, int depth, ...);
struct bits other_bits;

int reveal(struct hidden *secret, struct shapes *first)
{
	return visit(first, secret->key[3]) + other_bits.b;
}
