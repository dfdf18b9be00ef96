#include "builder/install/slim/cuts.h"
#include "common/map.h"
#include "verify/fatbin/slim_record.h"

/* Real containers have a dozen entries. */
enum { MAX_ENTRIES = 256, ENTRY_ALIGNMENT = 8, WRAPPER_OF_DEVICE_LINK = 2 };

/* What a file registers with the CUDA runtime, in .nvFatBinSegment. */
struct fatbin_wrapper {
	uint32_t magic, version;
	uint64_t container, link_inputs;
};

struct found_container {
	struct fatbin fatbin;
	bool relocatable;
	const char *targets;
	VEC(struct fatbin_entry) entries; /* none if it has one that we do not understand */
};

struct cut_planner {
	struct arena *arena;
	const struct gpus *gpus;
	struct elf elf;
	struct elf_sections sections;
	VEC(struct found_container) containers;
	VEC(const char *) linked;		     /* the containers that a device link made; NULL stands for any */
	struct map samples;			     /* targets -> the largest container that has them */
	struct map groups;			     /* the targets that the record has a group for */
	struct code_targets link_kept, link_dropped; /* of all the parts of a device link */
};

static bool holds_containers(const struct elf_section *section)
{
	return str_is(section->name, SECTION_REGISTERED) || str_is(section->name, SECTION_RELOCATABLE);
}

/* Objects and archives stay whole: a device link, for whichever GPU, may yet read them. */
static bool open_linked_file(struct elf *elf, struct elf_sections *sections, struct arena *arena, struct span file)
{
	struct error ignored = ERROR_INIT;
	if (!elf_has_magic(file) || elf_parse(elf, arena, file, &ignored) < 0 ||
	    (elf->type != ET_DYN && elf->type != ET_EXEC) || elf_read_sections(sections, arena, elf, &ignored) < 0)
		return false;
	vec_each (section, sections)
		if (holds_containers(section))
			return true;
	return false;
}

bool file_has_device_code(struct span file)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct elf elf;
	struct elf_sections sections;
	return open_linked_file(&elf, &sections, &scratch, file);
}

static void add_container(struct cut_planner *planner, struct fatbin fatbin, bool relocatable)
{
	struct arena *arena = planner->arena;
	struct found_container container = { fatbin, relocatable };
	struct strlist names = { 0 };
	size_t understood = 0;
	struct fatbin_entry entry;
	for (struct span rest = fatbin.entries; names.len < MAX_ENTRIES && fatbin_next_entry(&entry, &rest);) {
		vec_push(arena, &container.entries, entry);
		strlist_add(arena, &names, code_target_name(arena, entry.target));
		understood += entry.bytes.len % ENTRY_ALIGNMENT ? 0 : entry.bytes.len;
	}
	if (understood != fatbin.entries.len)
		container.entries.len = 0;
	container.targets = arena_printf(arena, "%d %s", relocatable, strlist_join(arena, &names, " "));
	vec_push(arena, &planner->containers, container);
}

/* False for sections that overlap, or are damaged. */
static bool find_containers(struct cut_planner *planner)
{
	struct error ignored = ERROR_INIT;
	const char *end = planner->elf.bytes.data;
	vec_each (section, &planner->sections) {
		if (!holds_containers(section) || !section->bytes.len)
			continue;
		if (section->bytes.data < end)
			return false;
		end = section->bytes.data + section->bytes.len;
		struct span rest = section->bytes;
		struct fatbin fatbin;
		enum next_result status;
		while ((status = fatbin_next(&fatbin, &rest, &ignored)) == NEXT_ITEM)
			add_container(planner, fatbin, str_is(section->name, SECTION_RELOCATABLE));
		if (status == NEXT_ERROR)
			return false;
	}
	return true;
}

/* Those that can be repeated. Some linkers leave a wrapper's pointer to the loader, and zero in the file. */
static void find_device_links(struct cut_planner *planner)
{
	if (!elf_find_section(&planner->sections, SECTION_RELOCATABLE))
		return;
	const struct elf_section *section = elf_find_section(&planner->sections, ".nvFatBinSegment");
	struct fatbin_wrapper wrapper;
	for (size_t at = 0; section && at + sizeof(wrapper) <= section->bytes.len; at += sizeof(wrapper)) {
		memcpy(&wrapper, section->bytes.data + at, sizeof(wrapper));
		if (wrapper.version == WRAPPER_OF_DEVICE_LINK)
			vec_push(planner->arena, &planner->linked,
				 wrapper.container ? elf_bytes_at(&planner->elf, wrapper.container).data : NULL);
	}
}

static bool serves(const struct found_container *container, int sm)
{
	vec_each (entry, &container->entries)
		if (entry->target.kind != CODE_LTO && code_runs_on(entry->target, sm))
			return true;
	return false;
}

static bool is_result_of_link(const struct cut_planner *planner, const struct found_container *container)
{
	vec_each (start, &planner->linked)
		if (!*start || *start == container->fatbin.bytes.data)
			return !container->relocatable;
	return false;
}

/* The driver repeats a device link whose result does not fit the GPU. What it then reads of the result is unknown. */
static bool may_be_relinked(const struct cut_planner *planner, const struct found_container *container)
{
	bool unfit = false;
	vec_each (gpu, planner->gpus)
		unfit |= !serves(container, gpu->sm);
	return unfit && is_result_of_link(planner, container);
}

/* Wider than code_runs_on, since newer drivers let Jetson parts take their major's older cubins. */
static bool may_run_on(struct code_target target, int sm)
{
	return code_runs_on(target, sm) || (target.suffix != 'a' && target.sm / 10 == sm / 10 && target.sm <= sm);
}

/* PTX for a later architecture, or with a suffix, can hold kernels that the cubin lacks. */
static bool cubin_replaces(const struct found_container *container, struct code_target ptx, int sm)
{
	vec_each (entry, &container->entries) {
		struct code_target cubin = entry->target;
		if (cubin.kind == CODE_CUBIN && code_runs_on(cubin, sm) && cubin.sm >= ptx.sm &&
		    (!ptx.suffix || cubin.suffix == ptx.suffix))
			return true;
	}
	return false;
}

/* Not only the best cubin stays: a device link can take a symbol from an older one. */
static bool is_needed(const struct cut_planner *planner, const struct found_container *container,
		      struct code_target target)
{
	vec_each (gpu, planner->gpus) {
		if (may_run_on(target, gpu->sm) &&
		    (target.kind != CODE_PTX || container->relocatable || !cubin_replaces(container, target, gpu->sm)))
			return true;
	}
	return target.kind == CODE_LTO;
}

static void add_distinct(struct arena *arena, struct code_targets *targets, struct code_target target)
{
	vec_each (known, targets)
		if (known->kind == target.kind && known->sm == target.sm && known->suffix == target.suffix)
			return;
	vec_push(arena, targets, target);
}

/* A GPU that the result of a link has no code for depends on the PTX of its inputs. */
static void note_for_link(struct cut_planner *planner, const struct found_container *container,
			  struct code_target target, bool kept)
{
	if (kept && (container->relocatable || is_result_of_link(planner, container)))
		add_distinct(planner->arena, &planner->link_kept, target);
	else if (!kept && container->relocatable && target.kind == CODE_PTX)
		add_distinct(planner->arena, &planner->link_dropped, target);
}

static void plan_container(struct cuts *cuts, struct cut_planner *planner, const struct found_container *container)
{
	struct arena *arena = planner->arena;
	bool whole = map_get(&planner->samples, container->targets) == container || may_be_relinked(planner, container);
	struct cut cut = { container->fatbin.bytes.data - planner->elf.bytes.data, container->fatbin };
	struct code_targets kept = { 0 }, dropped = { 0 };
	vec_each (entry, &container->entries) {
		bool needed = whole || is_needed(planner, container, entry->target);
		note_for_link(planner, container, entry->target, needed);
		vec_push(arena, needed ? &kept : &dropped, entry->target);
		if (needed)
			vec_push(arena, &cut.kept, entry->bytes);
		else
			cuts->dropped_bytes += entry->bytes.len;
	}
	if (!dropped.len)
		return;
	vec_push(arena, cuts, cut);
	if (!container->relocatable && map_put(arena, &planner->groups, container->targets, NULL))
		json_array_append_new(cuts->groups, slim_record_group(arena, &kept, &dropped));
}

static void choose_samples(struct cut_planner *planner)
{
	vec_each (container, &planner->containers) {
		const struct found_container *sample = map_get(&planner->samples, container->targets);
		if (!sample || sample->fatbin.bytes.len < container->fatbin.bytes.len)
			map_put(planner->arena, &planner->samples, container->targets, container);
	}
}

/* With any driver, whichever PTX it knows. */
static bool is_covered_in_part(struct arena *arena, const struct device_code *code, int sm)
{
	struct code_targets targets = { 0 };
	device_code_list_targets(&targets, arena, code);
	vec_each (target, &targets)
		if (device_code_coverage(code, sm, target->isa) == COVERED_IN_PART)
			return true;
	return false;
}

/* The checks must still see that a file does not serve one of the GPUs, and what it was built for. If it has no code
 * for that GPU, one container of each kind shows this. If it has some, they judge by the proportion. */
static const char *keep_evidence(struct cut_planner *planner, const struct device_code *code)
{
	vec_each (gpu, planner->gpus) {
		if (is_covered_in_part(planner->arena, code, gpu->sm))
			return arena_printf(planner->arena, "most of its kernels were not built for sm_%d", gpu->sm);
		if (device_code_coverage(code, gpu->sm, ANY_PTX) == NOT_COVERED)
			choose_samples(planner);
	}
	return NULL;
}

struct cuts cuts_plan(struct arena *arena, struct span file, const struct gpus *gpus)
{
	struct cut_planner planner = { arena, gpus };
	struct cuts cuts = { 0 };
	if (!open_linked_file(&planner.elf, &planner.sections, arena, file))
		return cuts;
	struct device_code code = device_code_scan(arena, &planner.elf);
	cuts.refusal = code.damage || !find_containers(&planner) ? "its device code is damaged"
								 : keep_evidence(&planner, &code);
	if (cuts.refusal || !code.groups.len)
		return cuts;
	find_device_links(&planner);
	cuts.groups = json_keep(arena, json_array());
	vec_each (container, &planner.containers)
		plan_container(&cuts, &planner, container);
	if (planner.link_dropped.len)
		json_array_append_new(cuts.groups, slim_record_group(arena, &planner.link_kept, &planner.link_dropped));
	return cuts;
}

void cut_write(struct buf *out, const struct cut *cut)
{
	size_t size = 0;
	vec_each (entry, &cut->kept)
		size += entry->len;
	buf_resize(out, 0);
	fatbin_add_header(out, size);
	vec_each (entry, &cut->kept)
		buf_add_span(out, *entry);
}
