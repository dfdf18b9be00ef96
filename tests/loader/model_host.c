/* model_host ROOT PROGRAM [K=V]... [FLAGS NAME]...: what real_host would print, by the model of the loader. */
#include "verify/loader/loader.h"
#include <stdio.h>

static bool print_files(const struct loader *loader, const struct load *load)
{
	if (!load_succeeded(load))
		return false;
	vec_each (mapping, &loader->mappings)
		if (*mapping != loader->program)
			printf("%s ", (*mapping)->object->path);
	printf("\n");
	return true;
}

int main(int argc, char **argv)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct environment_location location = { .root = argv[1], .python = argv[2] };
	int next = 3;
	while (next < argc && pairs_assign(&arena, &location.env, argv[next]))
		next++;

	struct environment environment;
	struct error err = ERROR_INIT;
	if (environment_open(&environment, &arena, &location, &err) < 0) {
		error_print(&err, argv[0]);
		return error_exit_code(&err);
	}
	struct search search;
	struct load load;
	search_init(&search, &arena, &environment);
	struct loader *loader = loader_start(&load, &search, environment.python);
	for (; print_files(loader, &load) && next + 1 < argc; next += 2) {
		struct load_request request = { .name = argv[next + 1],
						.global = strchr(argv[next], 'g'),
						.lazy = strchr(argv[next], 'l') };
		load = loader_open(loader, &request);
	}
	return load_succeeded(&load) ? EXIT_SUCCESS : EXIT_FAILURE;
}
