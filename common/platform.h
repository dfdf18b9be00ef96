#pragma once
/* The names that each ecosystem has for a machine. */
#include <stdint.h>

struct platform {
	const char *name;    /* linux/amd64 */
	const char *arch;    /* amd64: OCI and Debian */
	const char *machine; /* x86_64: uname and wheel tags */
	const char *triplet; /* x86_64-linux-gnu */
	const char *conda;   /* linux-64 */
	const char *redist;  /* linux-x86_64 */
	uint16_t elf_machine;
};

/* By name, arch or machine; NULL if unknown. */
const struct platform *platform_find(const char *name);
const struct platform *platform_of_elf(uint16_t elf_machine);
const struct platform *platform_host(void);
