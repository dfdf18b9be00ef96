#include "common/resources.h"
#include "common/file.h"
#include "common/path.h"
#include <inttypes.h>
#include <sys/param.h>

/* Usage includes the page cache, which the kernel gives up before it kills. */
static const struct cgroup_version {
	const char *limits[2], *usage, *cache_keys[2], *quota, *period;
} cgroup_v2 = { { "memory.max", "memory.high" }, "memory.current", { "active_file", "inactive_file" }, "cpu.max" },
  cgroup_v1 = { { "memory.limit_in_bytes" },
		"memory.usage_in_bytes",
		{ "total_active_file", "total_inactive_file" },
		"cpu.cfs_quota_us",
		"cpu.cfs_period_us" };

/* The number after `key` at the start of a line, or with no key the file's first word. */
static uint64_t read_number(const char *dir, const char *name, const char *key, uint64_t otherwise)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span text = span_of(file_read_optional(&scratch, path_join(&scratch, dir, name))), line, word;
	uint64_t number;
	while (span_next_line(&text, &line))
		if ((!key || (span_next_word(&line, &word) && span_is(word, key))) && span_next_word(&line, &word) &&
		    span_to_u64(word, &number))
			return number;
	return otherwise;
}

static uint64_t left_in_cgroup(const struct cgroup_version *version, const char *dir)
{
	uint64_t limit = UINT64_MAX, used = read_number(dir, version->usage, NULL, 0);
	for (size_t i = 0; i < ARRAY_SIZE(version->limits) && version->limits[i]; i++) {
		uint64_t this_limit = read_number(dir, version->limits[i], NULL, UINT64_MAX);
		limit = MIN(limit, this_limit);
	}
	for (size_t i = 0; i < ARRAY_SIZE(version->cache_keys); i++) {
		uint64_t cache = read_number(dir, "memory.stat", version->cache_keys[i], 0);
		used -= MIN(used, cache);
	}
	return limit == UINT64_MAX ? limit : limit - MIN(limit, used);
}

static uint64_t quota_of_cgroup(const struct cgroup_version *version, const char *dir)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	uint64_t quota = read_number(dir, version->quota, NULL, UINT64_MAX);
	if (quota == UINT64_MAX)
		return quota;
	/* Version 2 has the period after the quota. */
	uint64_t period = version->period
				  ? read_number(dir, version->period, NULL, 0)
				  : read_number(dir, version->quota, arena_printf(&scratch, "%" PRIu64, quota), 0);
	return period ? quota / period : UINT64_MAX;
}

static bool lists_controller(struct span controllers, const char *wanted)
{
	for (struct span name; span_next(&controllers, ',', &name);)
		if (span_is(name, wanted))
			return true;
	return false;
}

/* A parent's limit holds too. In a container the top of the mount is often our own cgroup, whatever its name. */
static uint64_t least_in_cgroups(const char *root, const char *controller,
				 uint64_t (*limit_of)(const struct cgroup_version *version, const char *dir))
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	uint64_t least = UINT64_MAX;
	struct span lines = span_of(file_read_optional(&arena, path_join(&arena, root, "/proc/self/cgroup"))), line;
	while (span_next_line(&lines, &line)) {
		struct span controllers, name;
		if (!span_cut(line, ":", NULL, &line) || !span_cut(line, ":", &controllers, &name) ||
		    (controllers.len && !lists_controller(controllers, controller)))
			continue;
		const char *mount = path_join(&arena, root, "/sys/fs/cgroup");
		if (controllers.len)
			mount = path_join(&arena, mount, controller);
		for (const char *cgroup = path_absolute(&arena, "/", arena_span(&arena, name));;
		     cgroup = path_dir(&arena, cgroup)) {
			uint64_t here =
				limit_of(controllers.len ? &cgroup_v1 : &cgroup_v2, path_join(&arena, mount, cgroup));
			least = MIN(least, here);
			if (str_is(cgroup, "/"))
				break;
		}
	}
	return least;
}

uint64_t memory_available(const char *root)
{
	uint64_t kibibytes = read_number(root, "/proc/meminfo", "MemAvailable:", UINT64_MAX);
	uint64_t in_machine = kibibytes > UINT64_MAX / 1024 ? UINT64_MAX : kibibytes * 1024;
	uint64_t in_cgroups = least_in_cgroups(root, "memory", left_in_cgroup);
	return MIN(in_machine, in_cgroups);
}

uint64_t cpu_quota(const char *root)
{
	return least_in_cgroups(root, "cpu", quota_of_cgroup);
}
