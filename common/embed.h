#pragma once
/* Files compiled into the program, so that it runs with nothing beside it. */
#include "common/span.h"

/* At file scope, on one line, with a path from the top of the checkout or a bare name in the build folder.
 * Defines `static struct span name(void)`, NUL-terminated. The Makefile reads these lines for its dependencies. */
#define EMBED(name, path) \
	__asm__(".pushsection .rodata." #name ",\"a\"\n.balign 16\n" \
		"embedded_" #name ":\n.incbin \"" path "\"\n" \
		"embedded_" #name "_end:\n.byte 0\n.popsection\n"); \
	extern const char embedded_##name[] __attribute__((visibility("hidden"))); \
	extern const char embedded_##name##_end[] __attribute__((visibility("hidden"))); \
	static struct span name(void) \
	{ \
		return (struct span){ embedded_##name, \
				      (uintptr_t)embedded_##name##_end - (uintptr_t)embedded_##name }; \
	}
