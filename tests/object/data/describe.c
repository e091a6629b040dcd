/* Print the programs and maps that libbpf finds in each object. It opens them, and loads nothing. */
#include <stdio.h>
#include <bpf/libbpf.h>

int main(int count, char **paths)
{
	libbpf_set_print(NULL);
	for (int i = 1; i < count; i++) {
		struct bpf_object *object = bpf_object__open(paths[i]);
		struct bpf_program *program;
		struct bpf_map *map;

		if (!object)
			return 1;
		bpf_object__for_each_program(program, object)
			printf("%s %s %s %zu\n", paths[i], bpf_program__name(program),
			       bpf_program__section_name(program), bpf_program__insn_cnt(program));
		bpf_object__for_each_map(map, object)
			if (!bpf_map__is_internal(map))
				printf("%s %s %d %u %u %u %u\n", paths[i], bpf_map__name(map),
				       bpf_map__type(map), bpf_map__key_size(map), bpf_map__value_size(map),
				       bpf_map__max_entries(map), bpf_map__map_flags(map));
		bpf_object__close(object);
	}
	return 0;
}
