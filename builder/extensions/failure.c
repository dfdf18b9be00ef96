#include "builder/extensions/failure.h"
#include "builder/extensions/plan.h"
#include "common/path.h"
#include "common/staged.h"

enum { SHOWN_LINES = 12, SHOWN_LINE_LENGTH = 240, LOG_NAME_HASH_LENGTH = 12 };

/* As GCC, nvcc, its back ends, the linker and CMake write them. Python's tracebacks follow these and only repeat that
 * a command failed. */
static const char *const compiler_errors[] = {
	": error: ",	   ": fatal error: ", "): error",     "): catastrophic error", "nvcc fatal",
	"ptxas error",	   "ptxas fatal",     "nvlink error", "nvlink fatal",	       "undefined reference to",
	"ld: cannot find", "CMake Error",     NULL,
};

/* From the compiler's first error to the traceback or the next command; without one, the end of the log. */
static const char *excerpt(struct arena *arena, struct span log)
{
	struct strlist lines = { 0 };
	for (struct span line; span_next_line(&log, &line);)
		if (span_trim(line).len)
			strlist_add(arena, &lines, arena_span(arena, line));
	size_t first = 0;
	while (first < lines.len && !str_contains_any(lines.items[first], compiler_errors))
		first++;
	bool from_compiler = first < lines.len;
	if (!from_compiler)
		first = lines.len > SHOWN_LINES ? lines.len - SHOWN_LINES : 0;

	AUTO(buf) struct buf text = BUF_INIT;
	for (size_t i = first; i < lines.len && i < first + SHOWN_LINES; i++) {
		const char *line = lines.items[i];
		if (from_compiler && i > first &&
		    (str_starts(line, "Traceback") || str_starts(line, "ninja: ") || str_starts(line, "[")))
			break;
		buf_add_str(&text, "\n    ");
		buf_add_printable(&text, span_slice(span_of(line), 0, SHOWN_LINE_LENGTH));
	}
	return arena_span(arena, buf_span(&text));
}

static const char *advice_for(const struct locked_package *source, struct span log)
{
	if (span_find(log, "Temporary failure in name resolution") || span_find(log, "Network is unreachable") ||
	    span_find(log, "Could not resolve host"))
		return "builds have no network: put what this one downloads into its source or its build requirements";
	if (!plan_is_extension(source) && (span_find(log, "No module named") || span_find(log, "nvcc")))
		return "list it under `extensions` to build it with the environment's packages and nvcc";
	if (span_find(log, "No module named"))
		return "add the module's package to its build requirements, or to the manifest's `packages`";
	if (span_find(log, "Killed"))
		return "the compiler may have run out of memory: try a lower -j";
	return NULL;
}

int failure_report(const struct store *store, const struct locked_package *source, const struct process_result *result,
		   struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	const char *area, *where = "", *advice = advice_for(source, result->out);
	struct error unsaved = ERROR_INIT;
	if (store_area(&area, &arena, store, "derived/logs", &unsaved) == 0) {
		const char *path = arena_printf(&arena, "%s/%s-%.*s.log", area, path_base(source->name),
						LOG_NAME_HASH_LENGTH, source->sha256);
		if (file_replace(path, result->out, &unsaved) == 0)
			where = arena_printf(&arena, "\nthe whole log is in %s", path);
	}
	error_format_lines(err, ERR_INPUT, "the build %s:%s%s", process_outcome(&arena, result),
			   excerpt(&arena, result->out), where);
	return advice ? error_hint(err, "%s", advice) : -1;
}
