#include "verify/demangle.h"
#include "common/buf.h"
#include <libiberty/demangle.h>
#include <setjmp.h>

/* Back references let a short symbol stand for an exponentially long name. */
enum { LONGEST_DEMANGLED = 1 << 16 };

struct output {
	struct buf text;
	jmp_buf too_long;
};

static void append(const char *piece, size_t len, void *context)
{
	struct output *output = context;
	if (output->text.len + len > LONGEST_DEMANGLED)
		longjmp(output->too_long, 1); /* the callback form of the demangler holds nothing but stack */
	buf_add(&output->text, piece, len);
}

static bool demangle(struct output *output, const char *symbol)
{
	if (setjmp(output->too_long))
		return false;
	return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, append, output) != 0;
}

const char *symbol_demangle(struct arena *arena, const char *symbol)
{
	struct output output = { .text = BUF_INIT };
	const char *name = demangle(&output, symbol) ? arena_span(arena, buf_span(&output.text)) : symbol;
	buf_cleanup(&output.text);
	return name;
}
