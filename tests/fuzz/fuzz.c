#include "tests/fuzz/fuzz.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"

static const struct {
	const char *name;
	fuzz_target *run;
} targets[] = {
	{ "apt", fuzz_apt },	   { "conda", fuzz_conda },	{ "elf", fuzz_elf },
	{ "fatbin", fuzz_fatbin }, { "logs", fuzz_logs },	{ "manifest", fuzz_manifest },
	{ "python", fuzz_python }, { "records", fuzz_records }, { "requirements", fuzz_requirements },
	{ "zip", fuzz_zip },	   { "config", fuzz_config },	{ "metadata", fuzz_metadata },
};

fuzz_target *fuzz_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		if (str_is(targets[i].name, name))
			return targets[i].run;
	BUG("there is no target '%s'", name ? name : "");
}

void fuzz_run(fuzz_target *target, struct span input)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	log_set_quiet(true);
	target(&arena, input);
}

void fuzz_pick_reader(struct arena *arena, struct span input, const struct fuzz_reader *readers, size_t count)
{
	struct span name, content;
	span_cut(input, "\n", &name, &content);
	for (size_t i = 0; i < count; i++)
		if (span_is(name, readers[i].name))
			readers[i].read(arena, readers[i].name, content);
}

void fuzz_touch(struct span bytes)
{
	const volatile char *data = bytes.data;
	if (bytes.len) {
		(void)data[0];
		(void)data[bytes.len - 1];
	}
}

void fuzz_touch_text(const char *text)
{
	volatile size_t len = span_of(text).len;
	(void)len;
}

const char *fuzz_folder(struct arena *arena)
{
	struct error err = ERROR_INIT;
	const char *folder;
	if (dir_make_temporary(&folder, arena, NULL, &err) < 0)
		BUG("%s", err.message);
	return folder;
}

const char *fuzz_file(struct arena *arena, const char *folder, const char *name, struct span content)
{
	struct error err = ERROR_INIT;
	const char *path = path_join(arena, folder, name);
	if (dir_make(path_dir(arena, path), &err) < 0 || file_write(path, content, 0600, &err) < 0)
		BUG("%s", err.message);
	return path;
}

struct store fuzz_store(struct arena *arena)
{
	struct error err = ERROR_INIT;
	struct store store;
	if (store_open(&store, arena, fuzz_folder(arena), true, &err) < 0)
		BUG("%s", err.message);
	return store;
}

struct python_target fuzz_python_target(void)
{
	return (struct python_target){ "3.11.2", "2.36", platform_find("amd64") };
}
