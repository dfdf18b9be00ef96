/* The toolkit from NVIDIA's wheels. Their own requirements leave versions open, so each is pinned as the meta-package
 * cuda-toolkit pins it: ptxas refuses what a newer cicc writes. */
#include "builder/sources/pypi/project.h"
#include "builder/toolkit/selection.h"
#include "common/dotted.h"

#define META_PACKAGE "cuda-toolkit"

struct wheel_selection {
	const struct part_selection *selection;
	struct resolution *resolution;
	struct python_target target;
	struct requirements pins;
};

static const char *pin_of(const struct requirements *pins, const char *wheel)
{
	vec_each (pin, pins)
		if (str_is(pin->name, wheel))
			return pin->specifier.text;
	return NULL;
}

static const struct project_file *best_wheel(const struct wheel_selection *wheels, const struct project *project,
					     const char *specifier)
{
	return project_best_wheel(project, specifier, &wheels->target, wheels->resolution->options.as_of);
}

static int read_pins(struct wheel_selection *wheels, const struct project_file *release, struct error *err)
{
	struct resolution *resolution = wheels->resolution;
	struct metadata metadata;
	if (remote_wheel_metadata(&metadata, resolution->arena, resolution->builder->store, release, err) < 0)
		return -1;
	wheels->pins = metadata.requirements;
	const struct version *version = &release->version;
	resolution->lock->toolkit = arena_printf(resolution->arena, "%d.%d.%d", (int)version_part(version, 0),
						 (int)version_part(version, 1), (int)version_part(version, 2));
	return 0;
}

static bool pins_fit_venv(const struct wheel_selection *wheels)
{
	const struct lock *lock = wheels->resolution->lock;
	struct arena *arena = wheels->resolution->arena;
	vec_each (package, &lock->packages) {
		const char *pin = pin_of(&wheels->pins, package->name);
		if (pin && toolkit_is_venv_wheel(arena, lock, package) &&
		    !specifier_text_accepts(pin, package->version))
			return false;
	}
	return true;
}

/* The preferred release, else the newest whose pins are the venv's, else the newest. An index may have none. */
static int choose_release(struct wheel_selection *wheels, struct error *err)
{
	const struct part_selection *selection = wheels->selection;
	struct arena *arena = wheels->resolution->arena;
	struct project meta;
	if (project_read(&meta, arena, wheels->resolution->builder, META_PACKAGE, err) < 0)
		return -1;
	const struct project_file *release =
		selection->preferred ? best_wheel(wheels, &meta, arena_printf(arena, "==%s", selection->preferred))
				     : NULL;
	if (release)
		return read_pins(wheels, release, err);
	if (selection->exact)
		return error_set(err, ERR_RESOLVE, "there is no " META_PACKAGE " %s on the index", selection->exact);

	const char *series = arena_printf(arena, "==%s.*", wheels->resolution->lock->cuda);
	const struct project_file *newest = best_wheel(wheels, &meta, series);
	for (release = newest; release;
	     release = best_wheel(wheels, &meta, arena_printf(arena, "%s,<%s", series, release->version.text))) {
		if (read_pins(wheels, release, err) < 0)
			return -1;
		if (pins_fit_venv(wheels))
			return 0;
	}
	return newest ? read_pins(wheels, newest, err) : 0;
}

/* NULL for any version. */
static const char *specifier_for(const struct wheel_selection *wheels, const struct toolkit_part *part,
				 const char *wheel)
{
	const struct resolution *resolution = wheels->resolution;
	const char *pin = pin_of(&wheels->pins, wheel);
	if (pin)
		return pin;
	if (!part->versioned_apart)
		return arena_printf(resolution->arena, "==%s.*", resolution->lock->cuda);
	const struct lock *previous = resolution->options.previous;
	const struct locked_package *earlier = previous ? lock_find(previous, KIND_WHEEL, wheel) : NULL;
	if (earlier && !strlist_has(&resolution->options.upgrade_packages, wheel))
		return arena_printf(resolution->arena, "==%s", earlier->version);
	return NULL;
}

static bool wheels_can_hold(const struct toolkit_part *part, const char *cuda)
{
	bool whole = dotted_compare(cuda, FIRST_CUDA_WITH_WHOLE_WHEELS) >= 0;
	if (part->is_static)
		return whole && (str_is(part->name, "cudart") || str_is(part->name, "culibos"));
	return part->wheel && (whole || !str_is(part->name, "nvcc"));
}

static int refuse(const struct wanted_part *wanted, const char *cuda, struct error *err)
{
	error_format(err, ERR_RESOLVE, "NVIDIA's wheels for CUDA %s have no %s%s", cuda, wanted->part.name,
		     wanted->part.is_static ? "-static" : "");
	return error_hint(err,
			  "take the toolkit from elsewhere: 'toolkit: {parts: [...], from: redist}', or conda-forge");
}

static int add_wheel(const struct wheel_selection *wheels, const struct wanted_part *wanted, struct error *err)
{
	struct arena *arena = wheels->resolution->arena;
	struct lock *lock = wheels->resolution->lock;
	const struct builder *builder = wheels->resolution->builder;
	if (!wheels_can_hold(&wanted->part, lock->cuda))
		return wanted->required ? refuse(wanted, lock->cuda, err) : 0;
	const char *name = toolkit_part_wheel(arena, &wanted->part, lock->cuda);
	bool in_release = wanted->part.versioned_apart || !wheels->pins.len || pin_of(&wheels->pins, name);
	if (lock_find(lock, KIND_WHEEL, name) || (!in_release && !wanted->required))
		return 0;

	struct project project;
	if (project_read(&project, arena, builder, name, err) < 0)
		return -1;
	const char *specifier = specifier_for(wheels, &wanted->part, name);
	const struct project_file *file = best_wheel(wheels, &project, specifier);
	if (!file && pin_of(&wheels->pins, name))
		return error_set(err, ERR_RESOLVE, "the index has no wheel of %s%s for %s, which CUDA %s pins", name,
				 specifier, lock->platform->name, lock->toolkit);
	if (!file)
		return wanted->required ? refuse(wanted, lock->cuda, err) : 0;
	struct locked_package package;
	if (project_file_lock(&package, arena, builder->store, name, file, ROLE_TOOLKIT, err) < 0)
		return -1;
	vec_push(arena, &lock->packages, package);
	return 0;
}

int select_wheels(const struct part_selection *selection, struct error *err)
{
	struct wheel_selection wheels = { selection, selection->resolution,
					  python_target_of(selection->resolution->lock) };
	bool needs_release = false;
	vec_each (wanted, &selection->parts)
		needs_release |= !wanted->part.versioned_apart;
	if (needs_release && choose_release(&wheels, err) < 0)
		return -1;
	vec_each (wanted, &selection->parts)
		if (add_wheel(&wheels, wanted, err) < 0)
			return -1;
	return 0;
}
