#include "verify/checks/device_objects.h"
#include "common/cuda_compat.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/path.h"
#include "verify/environment/scan_cache.h"

struct scan_job {
	struct arena arena;
	const char *cache, *host_path;
	struct device_object result;
};

static int scan_object(void *context, size_t index, struct error *err)
{
	struct scan_job *job = (struct scan_job *)context + index;
	struct arena *arena = &job->arena;
	const char *place = scan_cache_path(arena, job->cache, job->host_path, "device-code");
	if (device_code_from_json(&job->result.code, arena, scan_cache_read(arena, place)))
		return 0;
	job->result.code = device_code_scan(arena, &job->result.object->elf);
	file_map_release(job->result.object->bytes);
	if (place)
		scan_cache_write(arena, place, json_keep(arena, device_code_to_json(&job->result.code)));
	return 0;
}

static void add_to_package(struct arena *arena, struct device_objects *packages, struct device_object device)
{
	struct device_package *package = NULL;
	vec_each (known, packages)
		if (known->owner && known->owner == device.object->owner)
			package = known;
	if (!package)
		package = vec_push(arena, packages, (struct device_package){ .owner = device.object->owner });
	vec_push(arena, &package->objects, device);
}

static int scan_model(struct verification *verification, struct error *err)
{
	struct arena *arena = verification->arena;
	const struct environment *environment = verification->environment;
	VEC(struct scan_job) jobs = { 0 };
	vec_each (member, &model_get(verification)->objects) {
		const struct object *object = *member;
		if (object->damage || object->need == NEED_UNUSED || library_is_from_driver(object_name(object)))
			continue;
		struct scan_job job = { .cache = environment->cache,
					.host_path = environment_file(environment, object->path),
					.result.object = object };
		vec_push(arena, &jobs, job);
	}

	int status = parallel_for(jobs.len, environment->jobs, scan_object, jobs.items, err);
	verification->device_objects = arena_new(arena, struct device_objects);
	vec_each (job, &jobs) {
		arena_adopt(arena, &job->arena);
		if (job->result.code.groups.len > 0 || job->result.code.damage)
			add_to_package(arena, verification->device_objects, job->result);
	}
	return status;
}

int device_objects_get(const struct device_objects **out, struct verification *verification, struct error *err)
{
	if (!verification->device_objects && scan_model(verification, err) < 0)
		return -1;
	*out = verification->device_objects;
	return 0;
}

const char *effective_driver(struct verification *verification)
{
	const struct environment *environment = verification->environment;
	const char *driver = verification->expectation->driver;
	struct strlist dirs = strlist_split(verification->arena, pairs_get(&environment->env, "LD_LIBRARY_PATH"), ":");
	vec_each (dir, &dirs) {
		const char *file = environment_file(environment, path_join(verification->arena, *dir, "libcuda.so.1"));
		struct span version = span_of(file ? path_base(file) : NULL);
		if (driver && strstr(*dir, "compat") && span_eat(&version, "libcuda.so.") &&
		    !driver_at_least(driver, version.data))
			return version.data;
	}
	/* Outside a container nothing turns the compatibility package on. */
	if (environment->on_host && !pairs_get(&environment->env, "NVIDIA_DRIVER_CAPABILITIES"))
		return driver;
	struct strlist names = { 0 };
	vec_each (gpu, &verification->expectation->gpus)
		strlist_add(verification->arena, &names, gpu->name);
	return cuda_compat_replacing(verification->arena, environment->root, driver, &names) ?: driver;
}
