/* The merge that libbpf offers: libbpf_merge OUT IN... */
#include <bpf/btf.h>
#include <stdio.h>

static int fail(const char *what)
{
	perror(what);
	return 1;
}

int main(int argc, char **argv)
{
	struct btf *all = btf__new_empty();

	for (int i = 2; i < argc; i++) {
		struct btf *one = btf__parse(argv[i], NULL);

		if (!one || btf__add_btf(all, one) < 0)
			return fail(argv[i]);
		btf__free(one);
	}
	if (btf__dedup(all, NULL))
		return fail("btf__dedup");

	__u32 size;
	const void *bytes = btf__raw_data(all, &size);
	FILE *out = fopen(argv[1], "wb");

	if (!bytes || !out || fwrite(bytes, 1, size, out) != size || fclose(out))
		return fail(argv[1]);
	return 0;
}
