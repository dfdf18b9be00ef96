/* Hands an object's fatbins to the driver, as cudart would at the first call of each of its kernels. */
#include "verify/probe/driver.h"
#include <fcntl.h>
#include <sys/mman.h>

/* Compiling all of a large library's PTX takes minutes, and adds little once some of its code has loaded. */
enum { ENOUGH_SECONDS = 2 };

static struct span map_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
	void *data = size < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		step_fail(0, "cannot read '%s': %s", path, strerror(errno));
	return (struct span){ data, size };
}

/* FILE OFFSET... */
void probe_device_code(char **arguments)
{
	struct span file = map_file(arguments[0]);
	double start = monotonic_seconds();
	int loaded = 0, refused = 0;
	CUresult refusal = CUDA_SUCCESS;
	for (char **argument = arguments + 1; *argument; argument++) {
		size_t offset = number_argument(*argument);
		if (offset >= file.len)
			step_fail(0, "'%s' has changed since it was read", arguments[0]);
		CUmodule module;
		CUresult status = TRY(&driver, cuModuleLoadData, &module, file.data + offset);
		if (status == CUDA_SUCCESS) {
			loaded++;
			CALL(&driver, cuModuleUnload, module);
		} else {
			refused++;
			refusal = refusal == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ? refusal : status;
		}
		if (loaded && monotonic_seconds() - start > ENOUGH_SECONDS)
			break;
	}
	event_emit("\"loaded\": %d, \"refused\": %d", loaded, refused);
	/* Some refusals are normal: a library may keep each architecture's kernels in a fatbin of their own. */
	if (!loaded)
		library_check(&driver, "cuModuleLoadData", refusal);
}
