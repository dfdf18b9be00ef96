/* Loads each extension's device code on each kind of GPU, which an import alone does not. */
#include "common/wording.h"
#include "verify/diagnosis/release.h"
#include "verify/fatbin/fatbin.h"
#include "verify/live/checks.h"
#include "verify/live/failure.h"
#include "verify/live/frameworks.h"

/* Frameworks and NVIDIA's libraries have checks that run their kernels. */
static bool is_extension(const struct live *live, const struct object *object)
{
	if (!object->owner || object->damage || !object_is_required(object) || package_is_nvidias(object->owner))
		return false;
	struct installed_frameworks frameworks = frameworks_installed(live->verification);
	vec_each (framework, &frameworks)
		if (framework->distribution == object->owner)
			return false;
	return true;
}

/* The static checks report damage. */
static struct strlist fatbin_offsets(struct arena *arena, const struct object *object)
{
	struct strlist offsets = { 0 };
	struct elf_sections sections;
	struct error ignored = ERROR_INIT;
	if (elf_read_sections(&sections, arena, &object->elf, &ignored) < 0)
		return offsets;
	const struct elf_section *section = elf_find_section(&sections, ".nv_fatbin");
	struct span rest = section ? section->bytes : (struct span){ 0 };
	for (struct fatbin fatbin; rest.len > 0 && fatbin_next(&fatbin, &rest, &ignored) == NEXT_ITEM;)
		if (fatbin.entries.len > 0)
			strlist_add(arena, &offsets,
				    arena_printf(arena, "%td", fatbin.bytes.data - object->bytes.data));
	return offsets;
}

static void plan_object(struct live *live, struct jobs *jobs, const struct object *object,
			const struct strlist *offsets)
{
	vec_each (gpu, &live->gpus) {
		if (!live_is_first_of_its_arch(live, gpu))
			continue;
		struct job *job = jobs_add_probe(live, jobs, "device-code", gpu);
		job->subject = object;
		job_add_argument(live, job, "%s", object->path);
		strlist_extend(live->arena, &job->process.argv, offsets);
		pairs_set(live->arena, &job->env, "CUDA_MODULE_LOADING", "EAGER");
	}
}

/* A package may keep each GPU's kernels in an object of their own, and import the one that fits. */
static bool package_serves_gpu(const struct jobs *jobs, const struct job *failed)
{
	const struct object *object = failed->subject;
	vec_each (job, jobs)
		if (((const struct object *)(*job)->subject)->owner == object->owner && (*job)->gpu == failed->gpu &&
		    !job_failure(*job))
			return true;
	return false;
}

static void judge_object(struct live *live, const struct jobs *jobs, const struct job *job)
{
	const struct object *object = job->subject;
	struct finding finding = {
		.code = CODE_KERNEL_FAILED,
		.rule = RULE_FAILED_ON_GPU,
		.package = object->owner->name,
		.file = object->path,
		.fix = "Rebuild it for this GPU.",
	};
	if (object->need != NEED_IMPORTED && package_serves_gpu(jobs, job))
		finding.rule = RULE_OPTIONAL_PART;
	failure_add_steps(live, job, arena_printf(live->arena, "Loading %s", object_name(object)), finding);
}

/* Returns how many objects have device code. */
static size_t plan(struct live *live, struct jobs *jobs)
{
	size_t count = 0;
	vec_each (object, &model_get(live->verification)->objects) {
		struct strlist offsets =
			is_extension(live, *object) ? fatbin_offsets(live->arena, *object) : (struct strlist){ 0 };
		if (offsets.len == 0)
			continue;
		count++;
		plan_object(live, jobs, *object, &offsets);
	}
	return count;
}

static void plan_early(struct verification *verification, struct jobs *jobs)
{
	plan(verification->live, jobs);
}

static int run(struct verification *verification, struct error *err)
{
	struct live *live = verification->live;
	struct jobs jobs = { 0 };
	size_t count = plan(live, &jobs);
	if (count == 0)
		return check_not_applicable(verification, "no extension has device code");
	if (live->no_gpu)
		return check_skip(verification, live->no_gpu);
	if (jobs_run(live, &jobs, err) < 0)
		return -1;

	json_t *objects = json_array();
	vec_each (job, &jobs) {
		judge_object(live, &jobs, *job);
		json_t *entry = json_pack("{s:i, s:I, s:I}", "gpu", (*job)->gpu->index, "loaded",
					  (json_int_t)json_get_int((*job)->facts, "loaded"), "refused",
					  (json_int_t)json_get_int((*job)->facts, "refused"));
		json_set_str(entry, "file", ((const struct object *)(*job)->subject)->path);
		json_array_append_new(objects, entry);
	}
	const char *summary = wording_count(live->arena, count, "object");
	json_object_set_new(live_describe_check(live, summary), "objects", objects);
	return 0;
}

const struct check check_device_code = {
	.name = "device-code", .live = true, .needs_gpu = true, .plan_early = plan_early, .run = run
};
