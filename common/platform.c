#include "common/platform.h"
#include "common/span.h"
#include <elf.h>

static const struct platform platforms[] = {
	{ "linux/amd64", "amd64", "x86_64", "x86_64-linux-gnu", "linux-64", "linux-x86_64", EM_X86_64 },
	{ "linux/arm64", "arm64", "aarch64", "aarch64-linux-gnu", "linux-aarch64", "linux-sbsa", EM_AARCH64 },
};

const struct platform *platform_find(const char *name)
{
	for (const struct platform *platform = platforms; platform < platforms + ARRAY_SIZE(platforms); platform++) {
		if (str_is(name, platform->name) || str_is(name, platform->arch) || str_is(name, platform->machine))
			return platform;
	}
	return NULL;
}

const struct platform *platform_of_elf(uint16_t elf_machine)
{
	for (const struct platform *platform = platforms; platform < platforms + ARRAY_SIZE(platforms); platform++) {
		if (platform->elf_machine == elf_machine)
			return platform;
	}
	return NULL;
}

const struct platform *platform_host(void)
{
#if defined(__x86_64__)
	return platform_of_elf(EM_X86_64);
#elif defined(__aarch64__)
	return platform_of_elf(EM_AARCH64);
#else
#error "envbuild runs on x86-64 and arm64"
#endif
}
