#include "builder/extensions/built_wheels.h"
#include "builder/extensions/failure.h"
#include "builder/extensions/plan.h"
#include "common/file.h"
#include "common/path.h"
#include "common/resources.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static const char *architectures(struct arena *arena, const char *names, const char *cuda)
{
	struct gpus gpus = { 0 };
	struct strlist list = strlist_split(arena, names, " ");
	vec_each (name, &list)
		assert_int_equal(gpu_parse(vec_push(arena, &gpus, (struct gpu){ 0 }), arena, *name, &ERROR_INIT), 0);
	struct strlist chosen = plan_architectures(arena, &gpus, cuda_parse(arena, cuda));
	return strlist_join(arena, &chosen, " ");
}

static void gpus_are_served_by_what_nvcc_knows(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	assert_string_equal(architectures(&arena, "B300 A6000 H100 H200", "13.0"), "86 90 103");
	assert_string_equal(architectures(&arena, "B300 B200", "12.8"), "100");
	assert_string_equal(architectures(&arena, "L40S", "11.7"), "86");
}

static void a_built_wheel_can_be_carried_to_another_store(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error err = ERROR_INIT;
	struct store here, there;
	const char *dir;
	assert_int_equal(dir_make_temporary(&dir, &arena, NULL, &err), 0);
	assert_int_equal(store_open(&here, &arena, path_join(&arena, dir, "here"), true, &err), 0);
	assert_int_equal(store_open(&there, &arena, path_join(&arena, dir, "there"), true, &err), 0);
	struct lock lock = { .platform = platform_host() };
	struct locked_package source = { .name = "ours", .kind = KIND_SOURCE, .role = ROLE_PACKAGE, .sha256 = "1" };
	vec_push(&arena, &lock.packages, source);
	struct built_wheel wheel = { plan_locked_inputs(&arena, &lock, &source), "gpus", "ours-1-py3-none-any.whl",
				     .blob.path = path_join(&arena, dir, "wheel") };
	assert_int_equal(file_write(wheel.blob.path, span_of("built"), 0644, &err), 0);
	assert_int_equal(built_wheel_keep(&wheel, &arena, &here, &err), 0);

	struct built_wheels carried = built_wheels_of(&arena, &here, &lock);
	vec_each (item, &carried)
		assert_int_equal(built_wheel_keep(item, &arena, &there, &err), 0);
	assert_true(built_wheel_find(&wheel, &arena, &there));
	assert_string_equal(file_read_optional(&arena, wheel.blob.path), "built");
	wheel.manifest_inputs = "other gpus";
	assert_false(built_wheel_find(&wheel, &arena, &there));
}

/* Caches and fetched folders of earlier releases hold their wheels under these. */
static void the_keys_of_built_wheels_stay_the_same(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct platform platform = { .name = "linux/amd64" };
	struct lock lock = { .platform = &platform, .cuda = cuda_of(&arena, 13, 0) };
	struct locked_package source = {
		.name = "flash-attn", .kind = KIND_SOURCE, .role = ROLE_PACKAGE, .sha256 = "1"
	};
	vec_push(&arena, &lock.packages, (struct locked_package){ .name = "libc6", .kind = KIND_DEB, .sha256 = "2" });
	struct manifest manifest = { 0 };
	pairs_set(&arena, &manifest.image.env, "A", "b");
	vec_push(&arena, &manifest.gpus, (struct gpu){ .sm = 90 });
	assert_string_equal(plan_locked_inputs(&arena, &lock, &source),
			    "588468a0cf6fb24521f6f7432b86f77cf62fa0f75460a8d9d8f3e5088bbabf84");
	assert_string_equal(plan_manifest_inputs(&arena, &manifest, &lock),
			    "c30b138086d5f042c14ed486ab407792809157bb7f5417c9b460c54a8cd27a4b");
}

static void put(const char *root, const char *path, const char *text)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	path = path_join(&arena, root, path);
	assert_int_equal(dir_make(path_dir(&arena, path), &ERROR_INIT), 0);
	assert_int_equal(tree_remove(path, &ERROR_INIT), 0);
	assert_int_equal(file_write(path, span_of(text), 0644, &ERROR_INIT), 0);
}

static void memory_is_the_least_that_any_limit_leaves(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	const char *root;
	assert_int_equal(dir_make_temporary(&root, &arena, NULL, &ERROR_INIT), 0);
	assert_int_equal(memory_available(root), UINT64_MAX);
	put(root, "proc/meminfo", "MemTotal: 99 kB\nMemAvailable:      10 kB\n");
	put(root, "proc/self/cgroup", "0::/job/step\n");
	put(root, "sys/fs/cgroup/job/step/memory.max", "max\n");
	assert_int_equal(memory_available(root), 10240);

	put(root, "sys/fs/cgroup/job/memory.max", "8000\n");
	put(root, "sys/fs/cgroup/job/memory.current", "7000\n");
	put(root, "sys/fs/cgroup/job/memory.stat", "anon 1000\ninactive_file 4000\nactive_file 2000\n");
	assert_int_equal(memory_available(root), 7000);

	put(root, "proc/self/cgroup", "5:cpu:/other\n4:memory:/not/mounted/here\n");
	put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n");
	put(root, "sys/fs/cgroup/memory/memory.usage_in_bytes", "500\n");
	assert_int_equal(memory_available(root), 2500);
}

static void the_cpu_quota_is_the_least_of_our_cgroups(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	const char *root;
	assert_int_equal(dir_make_temporary(&root, &arena, NULL, &ERROR_INIT), 0);
	put(root, "proc/self/cgroup", "0::/job/step\n");
	put(root, "sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
	assert_int_equal(cpu_quota(root), UINT64_MAX);
	put(root, "sys/fs/cgroup/job/cpu.max", "250000 100000\n");
	assert_int_equal(cpu_quota(root), 2);

	put(root, "proc/self/cgroup", "6:cpuset:/other\n5:cpu,cpuacct:/not/mounted/here\n");
	put(root, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
	put(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
	assert_int_equal(cpu_quota(root), UINT64_MAX);
	put(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
	assert_int_equal(cpu_quota(root), 4);
}

#define TRACEBACK "Traceback (most recent call last):\n  File \"setup.py\", line 1\n    run(nvcc)\n"
#define NOISE \
	"UserWarning: Failed to initialize NumPy: No module named 'numpy'\nprobe.c:1: fatal error: omp.h: No such " \
	"file\n"
#define FAILED "FAILED: a.o\nnvcc -c a.cu\n"
#define STOPPED "ninja: build stopped\n" TRACEBACK "RuntimeError: Error compiling objects for extension\n"

static void the_hint_comes_from_the_error_that_stopped_the_build(void **state)
{
	static const struct {
		bool is_extension;
		const char *log, *hint;
	} cases[] = {
		{ true,
		  NOISE FAILED "all.h:5:2: error: #error C++20 or later compatible compiler is required\n" STOPPED,
		  "needs C++20" },
		{ true, NOISE FAILED "a.cu(7): error: identifier \"oops\" is undefined\n" STOPPED, NULL },
		{ true, NOISE FAILED "Killed\n" STOPPED, "MAX_JOBS" },
		{ true, NOISE FAILED "a.h:1:10: fatal error: cudnn_graph.h: No such file or directory\n" STOPPED,
		  "'cudnn' to `toolkit`" },
		{ true, FAILED "a.c:1:10: fatal error: libaio.h: No such file or directory\n" STOPPED,
		  "has libaio.h to `system`" },
		{ true, FAILED "a.cpp:9:1: error: 'x' is not a member of 'at::cuda'\n" STOPPED,
		  "does not fit this torch" },
		{ true, NOISE TRACEBACK "ModuleNotFoundError: No module named 'psutil'\n", "imports 'psutil'" },
		{ true, "No module named 'numpy'\nCould not resolve host\n" TRACEBACK "KeyError: 'x'\n", NULL },
		{ true, TRACEBACK "urllib.error.URLError: Temporary failure in name resolution\n", "no network" },
		{ false, TRACEBACK "FileNotFoundError: No such file or directory: 'nvcc'\n", "under `extensions`" },
		{ false, TRACEBACK "ValueError: bad version\n", NULL },
		{ false, "", NULL },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(arena) struct arena arena = ARENA_INIT;
		struct locked_package source = { .name = "ours" };
		pairs_set(&arena, &source.details, SOURCE_IS_EXTENSION, cases[i].is_extension ? "true" : "false");
		struct process_result result = { .status = 1, .out = span_of(cases[i].log) };
		struct error err = ERROR_INIT;
		assert_int_equal(
			failure_report(&(struct lock){ .cuda = cuda_of(&arena, 13, 0) }, &source, &result, "log", &err),
			-1);
		if (cases[i].hint ? !strstr(err.hint, cases[i].hint) : *err.hint)
			fail_msg("case %zu has the hint '%s'", i, err.hint);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gpus_are_served_by_what_nvcc_knows),
		cmocka_unit_test(a_built_wheel_can_be_carried_to_another_store),
		cmocka_unit_test(the_keys_of_built_wheels_stay_the_same),
		cmocka_unit_test(memory_is_the_least_that_any_limit_leaves),
		cmocka_unit_test(the_cpu_quota_is_the_least_of_our_cgroups),
		cmocka_unit_test(the_hint_comes_from_the_error_that_stopped_the_build),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
