#include "builder/manifest/download.h"
#include "builder/manifest/read/read.h"
#include "workflows/capture/capturing.h"

#include "builder/tables/distro.h"
#include "common/dotted.h"
#include "common/file.h"
#include "common/login.h"
#include "common/path.h"
#include "common/product.h"
#include "common/python/frameworks.h"
#include "verify/model/knowledge.h"
#include <sys/utsname.h>

enum { TOOL_TIME_LIMIT = 20 };

/* The variables that configure GPU libraries. Any other may be private. */
static bool affects_gpu_libraries(const char *name)
{
	static const char *const prefixes[] = { "CUDA_", "CUDNN_", "CUBLAS", "NCCL_", "FI_", "TRITON_", "OMP_", NULL };
	bool steers = str_starts_any(name, prefixes);
	vec_each (framework, frameworks_known())
		steers |= strlist_matches(&framework->variables, name);
	return steers && !variable_is_secret(name);
}

static void take_variables(struct capturing *capture)
{
	struct arena *arena = capture->arena;
	struct pairs *env = &capture->bundle->manifest.image.env, declared = *env;
	*env = (struct pairs){ 0 };
	vec_each (variable, &declared) {
		if (variable_is_secret(variable->key))
			/* Unredacted, since it reads like a secret's name and its value. */
			strlist_add(arena, &capture->bundle->left_out,
				    arena_printf(arena, "the variable %s: it may be a secret", variable->key));
		else
			pairs_set(arena, env, variable->key, redact_text(capture->redactor, arena, variable->value));
	}
	vec_each (variable, &capture->environment->env) {
		if (capture->original || !affects_gpu_libraries(variable->key))
			continue;
		const char *value = redact_text(capture->redactor, arena, variable->value);
		if (strstr(variable->key, "VISIBLE_DEVICES") || strstr(variable->key, "IFNAME") ||
		    (strchr(value, '/') && !strstr(value, IMAGE_VENV)))
			capture_leave_out(capture, "%s=%s: it describes the machine", variable->key, value);
		else
			pairs_set(arena, env, variable->key, value);
	}
}

/* Leaves `original` NULL where envbuild did not make the environment, or made it on an image that only its user has. */
static int take_own_records(struct capturing *capture)
{
	struct arena *arena = capture->arena;
	struct manifest *manifest = &capture->bundle->manifest, recorded;
	const char *manifest_path = environment_file(capture->environment, IMAGE_MANIFEST);
	const char *lock_path = environment_file(capture->environment, IMAGE_LOCK);
	struct lock *lock = arena_new(arena, struct lock);
	if (!manifest_path || !lock_path || !str_is(capture->environment->prefix, IMAGE_VENV))
		return 0;
	if (manifest_load_foreign(&recorded, arena, manifest_path, capture->err) < 0 ||
	    lock_load(lock, arena, lock_path, capture->err) < 0)
		return -1;
	if (str_starts(recorded.base, "oci:"))
		return 0;

	capture->original = lock;
	capture_describe_steps(capture, &recorded);
	vec_each (file, &recorded.files) {
		const char *name = copied_file_is_url(file) ? copied_file_name(arena, file) : path_base(file->from);
		const char *inside = path_join(arena, file->to, name ?: "");
		strlist_add(arena, &capture->copied_trees,
			    capture_file_size(capture->environment, inside) ? inside : file->to);
	}
	manifest->base = recorded.base;
	manifest->python = recorded.python;
	manifest->framework = recorded.framework;
	manifest->framework_version = recorded.framework_version;
	manifest->cuda = recorded.cuda;
	manifest->nccl = recorded.nccl;
	manifest->fabric = recorded.fabric;
	manifest->fabric_version = recorded.fabric_version;
	manifest->toolkit_parts = recorded.toolkit_parts;
	manifest->toolkit_from = recorded.toolkit_from;
	manifest->system = recorded.system;
	manifest->jit = recorded.jit;
	manifest->slim = recorded.slim;
	manifest->gpus = recorded.gpus;
	manifest->image.env = recorded.image.env;
	manifest->image.workdir =
		recorded.image.workdir ? redact_text(capture->redactor, arena, recorded.image.workdir) : NULL;
	manifest->verify = recorded.verify;
	vec_each (command, &manifest->verify.commands)
		*command = redact_text(capture->redactor, arena, *command);
	return 0;
}

static const char *system_name(const struct capturing *capture)
{
	const char *os_release = environment_read(capture->environment, capture->arena, "/etc/os-release");
	return os_release_name(capture->arena, os_release);
}

static void infer_stack(struct capturing *capture)
{
	static const char NEWEST_BASE[] = "debian:13", DEFAULT_BASE_GLIBC[] = "2.36";
	const struct environment *environment = capture->environment;
	struct manifest *manifest = &capture->bundle->manifest;
	const struct distro *distro = distro_find(system_name(capture));
	if (distro)
		manifest->base = distro->name;
	else if (environment->glibc && dotted_compare(environment->glibc, DEFAULT_BASE_GLIBC) > 0)
		manifest->base = NEWEST_BASE;
	if (!distro)
		capture_leave_out(capture, "the system (%s): %s is used instead", system_name(capture), manifest->base);
	manifest->python = environment->python_version;
	bool has_compiler_package = false;
	vec_each (package, &environment->distributions)
		has_compiler_package |= knowledge_has(package->name, "role", "compiler");
	manifest->jit = has_compiler_package && environment_program(environment, "g++");
	const char *nvcc = environment_program(environment, "nvcc");
	vec_each (finding, &capture->bundle->report.findings)
		if ((finding->code == CODE_JIT_TOOLCHAIN || finding->code == CODE_JIT_UNSUPPORTED_GPU) && nvcc &&
		    !capture_place_in_venv(capture, nvcc))
			capture_leave_out(
				capture,
				"the machine's CUDA compiler: add 'toolkit: [nvcc]' to the manifest if it matters");
}

static int take_gpus(struct capturing *capture)
{
	static const char STAND_IN[] = "H100";
	struct bundle *bundle = capture->bundle;
	bundle->manifest.driver = capture->target->expectation.driver;
	/* What `slim` kept depends on the build's GPUs. The report tells those that it is checked for. */
	if (!bundle->manifest.slim)
		bundle->manifest.gpus = capture->target->expectation.gpus;
	if (!bundle->manifest.gpus.len)
		vec_each (result, &bundle->report.gpus)
			vec_push(capture->arena, &bundle->manifest.gpus, result->gpu);
	bundle->has_target_gpus = bundle->manifest.gpus.len;
	struct gpus named = { 0 };
	vec_each (gpu, &bundle->manifest.gpus) {
		struct gpu known;
		struct error unknown = ERROR_INIT;
		bool by_name = gpu_parse(&known, capture->arena, gpu->name, &unknown) == 0 && known.sm == gpu->sm;
		vec_push(capture->arena, &named,
			 by_name ? known : (struct gpu){ arena_printf(capture->arena, "sm_%d", gpu->sm), gpu->sm });
	}
	bundle->manifest.gpus = named;
	if (named.len)
		return 0;
	return gpu_parse(vec_push(capture->arena, &bundle->manifest.gpus, (struct gpu){ 0 }), capture->arena, STAND_IN,
			 capture->err);
}

int capture_describe(struct capturing *capture)
{
	struct bundle *bundle = capture->bundle;
	bundle->manifest =
		manifest_with_defaults(capture->arena, path_join(capture->arena, bundle->dir, BUNDLE_MANIFEST));
	if (capture->environment->platform)
		bundle->manifest.image.platform = capture->environment->platform;
	if (take_own_records(capture) < 0)
		return -1;
	if (!capture->original)
		infer_stack(capture);
	take_variables(capture);
	return take_gpus(capture);
}

static void add_fact(struct capturing *capture, const char *name, const char *value)
{
	if (value && *value)
		pairs_set(capture->arena, &capture->bundle->host, name,
			  redact_text(capture->redactor, capture->arena, value));
}

/* NULL where the machine has no such tool, or it fails. */
static const char *ask_nvidia_smi(struct arena *arena, const char *first, const char *second)
{
	struct process process = { .argv = STRLIST(arena, "nvidia-smi", first, second), .time_limit = TOOL_TIME_LIMIT };
	struct process_result result;
	struct error ignored = ERROR_INIT;
	return process_run(&result, arena, &process, &ignored) == 0 && result.status == 0 ? result.out.data : NULL;
}

void capture_host(struct capturing *capture)
{
	struct arena *arena = capture->arena;
	struct utsname kernel;
	struct strlist adapters = dir_list(arena, "/sys/class/infiniband");
	const char *listed = ask_nvidia_smi(arena, "--query-gpu=name,memory.total", "--format=csv,noheader");
	struct strlist gpus = strlist_split(arena, listed ? listed : "none found", "\n");
	const char *driver = ask_nvidia_smi(arena, "--query-gpu=driver_version", "--format=csv,noheader");
	struct strlist drivers = strlist_split(
		arena, driver ? driver : span_of(file_read_optional(arena, "/sys/module/nvidia/version")).data, "\n");

	add_fact(capture, "system", system_name(capture));
	add_fact(capture, "glibc", capture->environment->glibc);
	add_fact(capture, "python", capture->environment->python_version);
	add_fact(capture, "kernel", uname(&kernel) == 0 ? kernel.release : NULL);
	add_fact(capture, "gpus", strlist_join(arena, &gpus, "; "));
	add_fact(capture, "driver", drivers.len ? drivers.items[0] : "none found");
	add_fact(capture, "infiniband", strlist_join(arena, &adapters, " "));
	add_fact(capture, "topology", ask_nvidia_smi(arena, "topo", "-m"));
}
