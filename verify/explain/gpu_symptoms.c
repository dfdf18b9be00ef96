/* What the CUDA runtime, the driver and NVIDIA's compilers say. */
#include "common/dotted.h"
#include "common/path.h"
#include "verify/checks/advice.h"
#include "verify/explain/symptom.h"

/* The GPU that the log speaks of, or 0. */
static int logged_gpu(const struct sighting *sighting)
{
	return sighting->explanation->gpus.len > 0 ? sighting->explanation->gpus.items[0].sm : 0;
}

static void diagnose_no_kernel(struct finding *finding, const struct sighting *sighting)
{
	struct arena *arena = sighting->arena;
	finding->sm = logged_gpu(sighting);
	if (!finding->sm) {
		finding->message =
			"A package has no code for this GPU: it was compiled for other compute capabilities.";
		finding->fix =
			"Install a build for this GPU, or compile it with the GPU in TORCH_CUDA_ARCH_LIST or -gencode. "
			"`envbuild verify VENV --gpu NAME` names the package.";
		return;
	}
	finding->message = arena_printf(
		arena, "A package has no code for sm_%d: it was compiled for other compute capabilities.", finding->sm);
	finding->fix = advice_get_code(arena, "the package", NULL, finding->sm);
}

/* Group: the newest CUDA that the driver supports, as 12040. */
static void diagnose_old_driver(struct finding *finding, const struct sighting *sighting)
{
	struct arena *arena = sighting->arena;
	uint64_t number = 0;
	span_to_u64(span_of(sighting->groups[1]), &number);
	const char *cuda = cuda_of_number(arena, number);
	const char *next = cuda_minimum_driver(arena_printf(arena, "%d.0", dotted_part(cuda, 0) + 1));
	finding->message = arena_printf(
		arena, "The host's driver supports CUDA up to %s, and the framework was built for a newer one.", cuda);
	finding->fix = arena_printf(
		arena,
		"Upgrade the driver%s, or install the framework's build for CUDA %d (in a manifest, `cuda: %s`).",
		next ? arena_printf(arena, " to %s or later", next) : "", dotted_part(cuda, 0), cuda);
}

#define OLD_DRIVER_MESSAGE \
	"The host's driver is older than the CUDA that the program was built with, or is not visible to it."
#define OLD_DRIVER_FIX \
	"Upgrade the driver, or install builds for the CUDA that `nvidia-smi` shows. Start a container with `--gpus " \
	"all`."
#define NEW_PTX_MESSAGE "A package has only PTX for this GPU, written by a newer CUDA than the driver can compile."
#define NEW_PTX_FIX \
	"Upgrade the driver, or use a build that has machine code for this GPU or was made with the CUDA that " \
	"`nvidia-smi` shows."
#define STUB_MESSAGE "The toolkit's stub of a driver library loads in place of the real one. It is only for linking."
#define STUB_FIX "Take the `stubs` folder off LD_LIBRARY_PATH and out of /etc/ld.so.conf.d, and remove links to it."
#define SKEW_MESSAGE "The driver's libraries and its kernel module are of different releases."
#define SKEW_FIX \
	"Reboot after a driver upgrade. In a container, remove any libcuda or cuda-compat of the image from the " \
	"loader's path."
#define NO_GPU_MESSAGE "No GPU or no driver is visible to the program."
#define NO_GPU_FIX "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, and start a container with `--gpus all`."

const struct symptom gpu_symptoms[] = {
	{ "no-kernel-image", "no kernel image is available", .diagnose = diagnose_no_kernel },
	{ "no-kernel-image", "is not compatible with the current PyTorch installation",
	  .diagnose = diagnose_no_kernel },
	{ "no-kernel-image", "NO_BINARY_FOR_GPU", .diagnose = diagnose_no_kernel },
	{ "no-kernel-image", "cudaErrorNoKernelImageForDevice", .diagnose = diagnose_no_kernel },
	{ "no-kernel-image", "invalid device function", .diagnose = diagnose_no_kernel, .precision = GENERAL },
	{ "ptx-too-new", "PTX was compiled with an unsupported toolchain", NULL, NEW_PTX_MESSAGE, NEW_PTX_FIX },
	{ "ptx-too-new", "UNSUPPORTED_PTX_VERSION", NULL, NEW_PTX_MESSAGE, NEW_PTX_FIX },
	{ "ptx-too-new", "cudaErrorUnsupportedPtxVersion", NULL, NEW_PTX_MESSAGE, NEW_PTX_FIX },
	{ "driver-too-old", "driver on your system is too old", "found version ([0-9]{4,5})",
	  .diagnose = diagnose_old_driver },
	{ "driver-too-old", "driver version is insufficient", NULL, OLD_DRIVER_MESSAGE, OLD_DRIVER_FIX,
	  .precision = GENERAL },
	{ "driver-too-old", "cudaErrorInsufficientDriver", NULL, OLD_DRIVER_MESSAGE, OLD_DRIVER_FIX,
	  .precision = GENERAL },
	{ "driver-too-old", "not supported in the installed CUDA driver", NULL, OLD_DRIVER_MESSAGE, OLD_DRIVER_FIX,
	  .precision = GENERAL },
	{ "driver-too-old", "unsatisfied condition: cuda>=", "cuda>=" A_VERSION,
	  "The image asks for a driver that supports CUDA {1}, and the host's is older.",
	  "Upgrade the host's driver, or use an image for the CUDA that `nvidia-smi` shows." },
	{ "stub-library", "is a stub library", NULL, STUB_MESSAGE, STUB_FIX },
	{ "stub-library", "STUB_LIBRARY", NULL, STUB_MESSAGE, STUB_FIX },
	{ "host-problem", "Driver/library version mismatch", NULL, SKEW_MESSAGE, SKEW_FIX },
	{ "host-problem", "unsupported display driver / cuda driver combination", NULL, SKEW_MESSAGE, SKEW_FIX },
	{ "host-problem", "SYSTEM_DRIVER_MISMATCH", NULL, SKEW_MESSAGE, SKEW_FIX },
	{ "host-problem", "forward compatibility was attempted on non supported HW", NULL,
	  "The image's cuda-compat libraries load over an older driver, and this GPU does not allow that.",
	  "Upgrade the host's driver, or take /usr/local/cuda/compat off the loader's path." },
	{ "host-problem", "system not yet initialized", NULL,
	  "The GPUs are joined by NVSwitch, and the fabric manager is not running.",
	  "On the host, run `systemctl start nvidia-fabricmanager`; its release must be the driver's." },
	{ "host-problem", "Found no NVIDIA driver", NULL, NO_GPU_MESSAGE, NO_GPU_FIX, .precision = GENERAL },
	{ "host-problem", "no CUDA-capable device is detected", NULL, NO_GPU_MESSAGE, NO_GPU_FIX,
	  .precision = GENERAL },
	{ "host-problem", "No CUDA GPUs are available", NULL, NO_GPU_MESSAGE, NO_GPU_FIX, .precision = GENERAL },
	{ "kernel-failed", "Torch not compiled with CUDA enabled", NULL,
	  "The torch that is installed is a build for CPUs only.",
	  "Install one of its CUDA builds; in a manifest, name `cuda`." },
	{ 0 },
};

/* Groups: the symbol, and the file that uses it, as archive:member. */
static void diagnose_device_link(struct finding *finding, const struct sighting *sighting)
{
	struct arena *arena = sighting->arena;
	const char *file = sighting->groups[2];
	strlist_add(arena, &finding->symbols, sighting->groups[1]);
	finding->sm = logged_gpu(sighting);
	if (!str_ends(file, ".a")) {
		finding->message =
			"nvlink finds no definition of these device symbols: their object is missing from the link, "
			"was compiled without -rdc=true, or has no code for this GPU.";
		finding->fix = "Compile every file with `-rdc=true` and the same -gencode, and pass them all to the "
			       "device link "
			       "(with `-lcudadevrt` for launches from the device).";
		return;
	}
	finding->file = file;
	finding->library = path_base(file);
	finding->message =
		arena_printf(arena,
			     "%s has undefined device symbols%s. Most likely it was pruned, and they existed "
			     "only as code for an older GPU of the same generation.",
			     finding->library, finding->sm ? arena_printf(arena, " for sm_%d", finding->sm) : "");
	finding->fix = finding->sm ? advice_keep_when_pruning(arena, finding->sm)
				   : "Use the library unpruned, or keep the generation's first GPU too: sm_80 for "
				     "sm_86 and sm_89, "
				     "sm_100 for sm_103.";
}

/* Groups: the compiler, and the GPU's number. */
static void diagnose_unknown_gpu(struct finding *finding, const struct sighting *sighting)
{
	struct arena *arena = sighting->arena;
	const char *compiler = sighting->groups[1];
	finding->sm = dotted_part(sighting->groups[2], 0);
	finding->message = arena_printf(arena, "This %s does not know sm_%d, which takes %s.", compiler, finding->sm,
					advice_toolkit(arena, finding->sm));
	finding->fix = arena_printf(arena, "Use the %s of %s.%s", compiler, advice_toolkit(arena, finding->sm),
				    str_is(compiler, "ptxas")
					    ? " Triton bundles its own: set TRITON_PTXAS_PATH to the other (from "
					      "Triton 3.6, TRITON_PTXAS_BLACKWELL_PATH for sm_100 and later)."
					    : "");
}

#define NO_COMPILER_MESSAGE "Triton and torch.compile build code at run time, and find no C or C++ compiler."
#define NO_COMPILER_FIX "Run `apt-get install g++ python3-dev`; in a manifest, `jit: true`."
#define NO_TOOLKIT_MESSAGE "Something compiles CUDA code here, and finds no toolkit, or not all of one."
#define NO_TOOLKIT_FIX \
	"Install nvcc with CUDA's headers, and set CUDA_HOME and CUDA_PATH to it; in a manifest, `toolkit: [nvcc]`."
#define NO_LIBDEVICE_MESSAGE "XLA compiles kernels at run time, and does not find libdevice."
#define NO_LIBDEVICE_FIX "Install NVIDIA's compiler wheel, or set `XLA_FLAGS=--xla_gpu_cuda_data_dir=/usr/local/cuda`."

const struct symptom compiler_symptoms[] = {
	{ "device-link", "Undefined reference to '", "Undefined reference to '([^']+)' in '([^':]+)",
	  .diagnose = diagnose_device_link },
	{ "device-link", "Undefined reference to '", "Undefined reference to '([^']+)'",
	  .diagnose = diagnose_device_link },
	{ "jit-unsupported-gpu", "is not defined for option 'gpu-", "(ptxas|nvcc).*Value 'sm_([0-9]{2,3})",
	  .diagnose = diagnose_unknown_gpu },
	{ "jit-unsupported-gpu", "Unsupported gpu architecture", "(nvcc).*'[a-z]+_([0-9]{2,3})",
	  .diagnose = diagnose_unknown_gpu },
	{ "jit-unsupported-gpu", "invalid value for --gpu-architecture", NULL,
	  "The NVRTC that loads does not know this GPU.",
	  "Install the framework's build for a CUDA that does; `envbuild gpus NAME` shows which." },
	{ "jit-toolchain", "Unsupported .version", "\\.version " A_VERSION "; current version is '" A_VERSION,
	  "PTX of ISA {1} was given to a ptxas that knows only {2}: the compiler's parts come from different releases.",
	  "Take ptxas and what writes the PTX (nvidia-nvvm, Triton, XLA) from one CUDA release." },
	{ "jit-toolchain", "Failed to find C compiler", NULL, NO_COMPILER_MESSAGE, NO_COMPILER_FIX },
	{ "jit-toolchain", "No working C++ compiler found", NULL, NO_COMPILER_MESSAGE, NO_COMPILER_FIX },
	{ "jit-toolchain", "Python.h: No such file", NULL,
	  "Code is compiled against Python here, and Python.h is not installed.",
	  "Run `apt-get install python3-dev`; in a manifest, `jit: true`." },
	{ "jit-toolchain", "cannot find -lcuda", "-lcuda([^a-z]|$)",
	  "Code is linked against the driver here, and there is no libcuda.so.",
	  "Add the toolkit's stubs for the linker alone: `export LIBRARY_PATH=/usr/local/cuda/lib64/stubs`." },
	{ "jit-toolchain", "unsupported GNU version", "later than ([0-9]+)",
	  "This nvcc accepts GCC up to {1}, and the host compiler is newer.",
	  "Use a newer CUDA, or install g++-{1} and `export NVCC_PREPEND_FLAGS='-ccbin g++-{1}'`." },
	{ "jit-toolchain", "failed to open libnvrtc-builtins", "(libnvrtc-builtins\\.so[.0-9]*[0-9])",
	  "NVRTC does not find {1}, which is part of it.",
	  "Put the folder of NVRTC's libraries on LD_LIBRARY_PATH, or install NVRTC again, whole." },
	{ "jit-toolchain", "libdevice not found", NULL, NO_LIBDEVICE_MESSAGE, NO_LIBDEVICE_FIX },
	{ "jit-toolchain", "Can't find libdevice directory", NULL, NO_LIBDEVICE_MESSAGE, NO_LIBDEVICE_FIX },
	{ "jit-toolchain", "Failed to find CUDA headers", NULL, NO_TOOLKIT_MESSAGE, NO_TOOLKIT_FIX },
	{ "jit-toolchain", "CUDA_HOME environment variable is not set", NULL, NO_TOOLKIT_MESSAGE, NO_TOOLKIT_FIX },
	{ "jit-toolchain", "cuda_runtime.h: No such file", NULL, NO_TOOLKIT_MESSAGE, NO_TOOLKIT_FIX },
	{ "version-mismatch", "mismatches the version that was used to compile", "detected CUDA version \\(" A_VERSION,
	  "nvcc is from CUDA {1}, and torch was built with another.",
	  "Use the nvcc of `torch.version.cuda`, or the build of torch for CUDA {1}." },
	{ 0 },
};
