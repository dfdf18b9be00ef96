/* The compilers behind Triton, torch.compile, XLA and CuPy. */
#include "common/dotted.h"
#include "common/path.h"
#include "verify/checks/advice.h"
#include "verify/checks/compilers/toolchain.h"
#include "verify/diagnosis/remedy.h"
#include "verify/model.h"
#include <fnmatch.h>

/* Before this release CuPy carried the headers that it needs. */
#define FIRST_CUDA_WITHOUT_BUNDLED_HEADERS "12.2"

static bool has_python_headers(const struct toolchain *toolchain)
{
	const struct environment *environment = toolchain->environment;
	struct arena *arena = toolchain->arena;
	if (!environment->stdlib)
		return true; /* there is no Python to compile for */
	const char *base = path_dir(arena, path_dir(arena, environment->stdlib));
	const char *header = arena_printf(arena, "%s/include/%s/Python.h", base, path_base(environment->stdlib));
	return environment_file(environment, header) ||
	       environment_file(environment, arena_printf(arena, "%s/include/python%sm/Python.h", base,
							  environment->python_version));
}

/* Debian's gcc only recommends the C library's headers, so slim images often have it without them. */
static bool lacks_libc_headers(const struct toolchain *toolchain, const char *compiler)
{
	return path_is_under(compiler, "/usr/bin") && environment_file(toolchain->environment, "/usr/lib/gcc") &&
	       !environment_file(toolchain->environment, "/usr/include/stdlib.h");
}

void toolchain_check_host(struct toolchain *toolchain, const struct distribution *package)
{
	struct arena *arena = toolchain->arena;
	const char *c_compiler = toolchain_program(toolchain, "CC", STRLIST(arena, "gcc", "clang"));
	bool wants_cxx =
		toolchain->verification->expectation->jit || environment_distribution(toolchain->environment, "torch");
	struct strlist missing = { 0 }, packages = { 0 };
	toolchain->any = true;
	if (!c_compiler) {
		const char *named = pairs_get(&toolchain->environment->env, "CC");
		strlist_add(arena, &missing,
			    named && *named ? arena_printf(arena, "the C compiler that CC names (%s)", named)
					    : "a C compiler");
		strlist_add(arena, &packages, wants_cxx ? "g++" : "gcc");
	} else if (wants_cxx && !toolchain_program(toolchain, "CXX", STRLIST(arena, "g++", "clang++"))) {
		strlist_add(arena, &missing, "a C++ compiler");
		strlist_add(arena, &packages, "g++");
	}
	if (!c_compiler || lacks_libc_headers(toolchain, c_compiler))
		strlist_add(arena, &packages, "libc6-dev");
	if (c_compiler && lacks_libc_headers(toolchain, c_compiler))
		strlist_add(arena, &missing, "the C library's headers");
	if (!has_python_headers(toolchain)) {
		strlist_add(arena, &missing, "Python.h");
		strlist_add(arena, &packages,
			    arena_printf(arena, "python%s-dev", toolchain->environment->python_version));
	}
	if (missing.len == 0)
		return;

	struct compiler_use use = { .package = package ? package->name : NULL,
				    .severity = toolchain_severity(toolchain) };
	toolchain_report_missing(
		toolchain, &use,
		arena_printf(arena, "Triton and torch.compile build C code at run time, and this environment lacks %s.",
			     advice_list(arena, &missing)),
		remedy_sentence(arena, "%s", remedy_install_system(toolchain->environment, &packages)));
}

static const char *find_ptxas_for(const struct toolchain *toolchain, int sm)
{
	struct strlist roots = toolchain_roots(toolchain);
	vec_each (root, &roots) {
		const char *path = path_join(toolchain->arena, *root, "bin/ptxas");
		struct compiler ptxas = compiler_in(toolchain->environment, path);
		if (compiler_knows(&ptxas, sm))
			return path;
	}
	return NULL;
}

static const char *advice_triton(const struct toolchain *toolchain, const char *variable, int sm)
{
	struct arena *arena = toolchain->arena;
	const char *other = find_ptxas_for(toolchain, sm);
	if (other)
		return arena_printf(arena, "Point Triton at a ptxas that does: `export %s=%s`.", variable, other);
	return arena_printf(arena,
			    "Install the ptxas of %s and set %s to it, or use a Triton that bundles one. "
			    "In a manifest with such a `cuda`, `toolkit: [nvcc]` does both.",
			    advice_toolkit(arena, sm), variable);
}

void toolchain_check_triton(struct toolchain *toolchain, const struct distribution *package)
{
	const struct environment *environment = toolchain->environment;
	struct gpus gpus = gpus_distinct(toolchain->arena, &toolchain->verification->expectation->gpus);
	struct arena *arena = toolchain->arena;
	const char *dir = path_join(arena, package->site, "triton");
	struct compiler_use use = { "Triton's ptxas", package->name, .severity = toolchain_severity(toolchain) };
	vec_each (gpu, &gpus) {
		struct triton_ptxas choice = triton_ptxas_for(arena, environment->root, dir, gpu->sm);
		const char *named = pairs_get(&environment->env, choice.variable);
		/* Triton passes over a variable that names no file. */
		use.path = named && *named && environment_file(environment, named) ? named : choice.bundled;
		if (!use.path)
			continue;
		struct finding *finding = toolchain_require_gpu(toolchain, &use, *gpu);
		if (finding)
			finding->fix = advice_triton(toolchain, choice.variable, gpu->sm);
	}
}

void toolchain_check_xla(struct toolchain *toolchain, const struct distribution *package)
{
	struct arena *arena = toolchain->arena;
	struct model *model = model_get(toolchain->verification);
	if (model_find_copies(model, "libcudart.so*").len == 0)
		return; /* without CUDA it runs on the CPU, or the loader's checks have spoken */
	struct strlist roots = toolchain_roots(toolchain);
	struct compiler_use use = { "XLA's ptxas", package->name, toolchain_find(toolchain, &roots, "bin/ptxas"),
				    toolchain_severity(toolchain) };
	toolchain->any = true;
	if (use.path)
		toolchain_require_gpus(toolchain, &use, "ptxas");

	struct strlist missing = { 0 };
	if (!use.path)
		strlist_add(arena, &missing, "ptxas");
	if (!toolchain_find(toolchain, &roots, "nvvm/libdevice/libdevice.10.bc"))
		strlist_add(arena, &missing, "libdevice");
	else if (model_find_copies(model, "libnvJitLink.so*").len > 0)
		use.severity = SEVERITY_WARNING; /* recent releases can compile with it instead */
	if (missing.len > 0)
		toolchain_report_missing(
			toolchain, &use,
			arena_printf(arena, "XLA compiles every GPU kernel at run time, and this environment lacks %s.",
				     advice_list(arena, &missing)),
			"Install NVIDIA's compiler wheel (nvidia-cuda-nvcc-cu12, or nvidia-cuda-nvcc from CUDA 13); "
			"in a manifest, `toolkit: [nvcc]`.");
}

/* Which NVRTC serves is known only where something is seen to load it; of several others, any may. */
static const struct object *nvrtc_in_use(const struct toolchain *toolchain)
{
	const struct object *chosen = NULL;
	vec_each (member, &model_get(toolchain->verification)->objects) {
		const struct object *object = *member;
		if (object->damage || object->need == NEED_UNUSED ||
		    fnmatch("libnvrtc.so*", object_name(object), 0) != 0)
			continue;
		if (!chosen || object->need < chosen->need ||
		    (object->need == chosen->need && strverscmp(object_name(object), object_name(chosen)) > 0))
			chosen = object;
	}
	return chosen;
}

/* NVRTC opens the builtins of exactly its own release when it first compiles. */
static void require_builtins(struct toolchain *toolchain, const struct compiler_use *use)
{
	struct arena *arena = toolchain->arena;
	const char *release = compiler_in(toolchain->environment, use->path).release;
	if (!release)
		return;
	const char *builtins = arena_printf(arena, "libnvrtc-builtins.so.%s", release);
	if (environment_file(toolchain->environment, path_join(arena, path_dir(arena, use->path), builtins)) ||
	    model_find_copies(model_get(toolchain->verification), builtins).len > 0)
		return;
	toolchain_report_missing(
		toolchain, use,
		arena_printf(arena, "NVRTC %s cannot compile without %s, which is not here.", release, builtins),
		"Install NVRTC again, whole.");
}

void toolchain_check_nvrtc(struct toolchain *toolchain)
{
	const struct object *nvrtc = nvrtc_in_use(toolchain);
	if (!nvrtc)
		return;
	struct compiler_use use = { "NVRTC", nvrtc->owner ? nvrtc->owner->name : NULL, nvrtc->path,
				    toolchain_severity(toolchain) };
	toolchain->any = true;
	toolchain_require_gpus(toolchain, &use, "NVRTC");
	require_builtins(toolchain, &use);
}

void toolchain_check_nvrtc_headers(struct toolchain *toolchain, const struct distribution *package)
{
	const struct object *nvrtc = nvrtc_in_use(toolchain);
	const char *release = nvrtc ? compiler_in(toolchain->environment, nvrtc->path).release : NULL;
	struct strlist roots = toolchain_roots(toolchain);
	if (!release || dotted_compare(release, FIRST_CUDA_WITHOUT_BUNDLED_HEADERS) < 0 ||
	    toolchain_find(toolchain, &roots, "include/cuda_fp16.h"))
		return;
	struct strlist runtime =
		STRLIST(toolchain->arena, arena_printf(toolchain->arena, "nvidia-cuda-runtime%s==%s.*",
						       dotted_part(release, 0) == 12 ? "-cu12" : "", release));
	struct compiler_use use = { .package = package->name, .severity = toolchain_severity(toolchain) };
	toolchain_report_missing(
		toolchain, &use,
		arena_printf(toolchain->arena,
			     "%s compiles its kernels at run time against CUDA's headers, and they are not here.",
			     advice_subject(toolchain->arena, package, NULL)),
		remedy_sentence(toolchain->arena, "%s, or set CUDA_PATH to a toolkit",
				remedy_install(toolchain->environment, &runtime)));
}
