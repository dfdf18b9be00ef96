/* fuzz_replay TARGET FILE... runs kept cases, with any compiler. */
#include "common/file.h"
#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
	fuzz_target *target = fuzz_find(argv[1]);
	for (int i = 2; i < argc; i++) {
		AUTO(arena) struct arena arena = ARENA_INIT;
		struct error err = ERROR_INIT;
		struct span content;
		if (file_read(&content, &arena, argv[i], &err) < 0)
			BUG("%s", err.message);
		/* Without the final NUL, which would hide a read past the end. */
		char *exact = memcpy(arena_alloc(&arena, content.len, 1), content.data, content.len);
		fuzz_run(target, (struct span){ exact, content.len });
	}
	return 0;
}
