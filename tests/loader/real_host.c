/* real_host [FLAGS NAME]...: calls dlopen for each pair, FLAGS holding 'g' for global and 'l' for lazy. Prints the
 * loaded files at the start and after each call, and stops at the first failure. model_host does the same in the model.
 */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int print_file(struct dl_phdr_info *info, size_t size, void *context)
{
	char path[PATH_MAX];
	if (strchr(info->dlpi_name, '/') && realpath(info->dlpi_name, path))
		printf("%s ", path);
	return 0;
}

static void print_files(void)
{
	dl_iterate_phdr(print_file, NULL);
	printf("\n");
	fflush(stdout);
}

int main(int argc, char **argv)
{
	print_files();
	for (int i = 1; i + 1 < argc; i += 2) {
		if (!dlopen(argv[i + 1],
			    (strchr(argv[i], 'g') ? RTLD_GLOBAL : 0) | (strchr(argv[i], 'l') ? RTLD_LAZY : RTLD_NOW))) {
			fprintf(stderr, "%s\n", dlerror());
			return EXIT_FAILURE;
		}
		print_files();
	}
	return EXIT_SUCCESS;
}
