#include "builder/extensions/build_log.h"
#include "builder/store/in_use.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include <fcntl.h>

enum { NAME_HASH_LENGTH = 12, KEPT_LINE_LENGTH = 400 };

int build_log_open(struct build_log *log, struct arena *arena, const struct store *store, const char *package,
		   const char *key, struct error *err)
{
	const char *area;
	if (store_area(&area, arena, store, "derived/logs", err) < 0)
		return -1;
	log->package = package;
	log->path = arena_printf(arena, "%s/%s-%.*s.log", area, path_base(package), NAME_HASH_LENGTH, key);
	store_use(store, "derived/logs", path_base(log->path));
	/* Another process may be writing the same build's log. It keeps its own file. */
	unlink(log->path);
	log->fd = open(log->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	return log->fd < 0 ? error_sys(err, ERR_DISK, "cannot write '%s'", log->path) : 0;
}

/* ninja writes "[12/73] ", and CMake's makefiles "[ 16%] ". */
static bool read_count(uint64_t *done, uint64_t *total, struct span line)
{
	struct span count, first, second;
	if (!span_eat(&line, "[") || !span_cut(line, "] ", &count, NULL))
		return false;
	*total = 100;
	if (span_cut(count, "/", &first, &second) ? !span_to_u64(second, total) : !span_cut(count, "%", &first, NULL))
		return false;
	return span_to_u64(span_trim(first), done) && *done <= *total && *total <= UINT32_MAX;
}

static void show_line(struct build_log *log, struct span line)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	uint64_t done, total;
	if (span_eat(&line, "envbuild-warning: ")) {
		log_warning("%s: " SPAN_FORMAT, log->package, SPAN_ARGS(line));
	} else if (read_count(&done, &total, line)) {
		if (!log->progress)
			log->progress = progress_start_counting(arena_printf(&scratch, "compiling %s", log->package));
		progress_count(log->progress, done, total);
	}
}

void build_log_add(void *context, struct span piece)
{
	struct build_log *log = context;
	struct error err = ERROR_INIT;
	/* Hours of compiling are worth more than their log. */
	if (log->fd >= 0 && fd_write_all(log->fd, piece.data, piece.len, log->path, &err) < 0) {
		log_warning("%s", err.message);
		fd_cleanup(&log->fd);
		log->fd = -1;
	}
	while (piece.len) {
		struct span part;
		bool ended = span_cut(piece, "\n", &part, &piece);
		part = span_slice(part, 0, KEPT_LINE_LENGTH - log->line.len);
		buf_add(&log->line, part.data, part.len);
		if (ended) {
			show_line(log, buf_span(&log->line));
			buf_resize(&log->line, 0);
		}
	}
}

void build_log_cleanup(struct build_log *log)
{
	progress_end(TAKE(log->progress));
	buf_cleanup(&log->line);
	fd_cleanup(&log->fd);
}
