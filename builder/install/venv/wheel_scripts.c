#include "builder/install/venv/venv.h"
#include "builder/install/venv/wheel.h"
#include "common/file.h"
#include "common/ini.h"
#include "common/path.h"
#include <ctype.h>

/* "#!python" or "#!pythonw" becomes the venv's interpreter, and keeps its arguments. */
static int rewrite_interpreter(struct unit *unit, struct unit_entry *entry, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct host_path path = unit_file_path(unit, entry);
	struct span rest, word;
	if (file_map(&rest, &scratch, path.text, err) < 0)
		return -1;
	if (!span_starts(rest, "#!python"))
		return 0;
	struct span first, body;
	bool has_body = span_cut(rest, "\n", &first, &body);
	/* The kernel would pass a carriage return on as part of the path or the argument. */
	while (span_ends(first, "\r"))
		first.len--;
	struct span arguments = first;
	span_next_word(&arguments, &word);
	const char *line = arena_printf(&scratch, "#!" VENV_PYTHON SPAN_FORMAT "%s",
					SPAN_ARGS(span_slice(first, word.len, first.len)), has_body ? "\n" : "");
	entry->item.size = strlen(line) + body.len;
	entry->stream = (struct zip_stream){ 0 };
	AUTO(unit_writer) struct unit_writer writer = UNIT_WRITER_INIT;
	if (tree_remove(path.text, err) < 0 || unit_writer_open(&writer, unit, entry, err) < 0 ||
	    unit_writer_add(&writer, line, strlen(line), err) < 0 ||
	    unit_writer_add(&writer, body.data, body.len, err) < 0)
		return -1;
	return unit_writer_commit(&writer, err);
}

/* These become Python source, so nothing else may pass. */
static bool is_dotted_name(struct span name)
{
	for (size_t i = 0; i < name.len; i++) {
		unsigned char byte = name.data[i];
		if (!isalnum(byte) && byte != '_' && byte != '.' && isascii(byte))
			return false;
	}
	return name.len > 0;
}

int venv_add_entry_point(const char **path, struct arena *arena, struct unit *unit, struct span line, struct error *err)
{
	struct span name, target, module, function, object, ignored;
	span_cut(line, "=", &name, &target);
	span_cut(target, "[", &target, &ignored);
	span_cut(target, ":", &module, &function);
	module = span_trim(module);
	function = span_trim(function);
	span_cut(function, ".", &object, &ignored);
	const char *command = arena_span(arena, span_trim(name));
	if (!*command || strchr(command, '/') || str_is(command, ".") || !is_dotted_name(module) ||
	    !is_dotted_name(function))
		return error_set(err, ERR_INTEGRITY,
				 "its entry point '" SPAN_FORMAT "' is not of the form name = module:function",
				 SPAN_ARGS(line));

	const char *script = arena_printf(arena,
					  "#!" VENV_PYTHON "\n"
					  "import sys\n"
					  "from " SPAN_FORMAT " import " SPAN_FORMAT "\n"
					  "if __name__ == \"__main__\":\n"
					  "    sys.exit(" SPAN_FORMAT "())\n",
					  SPAN_ARGS(module), SPAN_ARGS(object), SPAN_ARGS(function));
	*path = path_join(arena, VENV_BIN, command);
	return unit_add_file(unit, *path, 0755, span_of(script), err);
}

static int add_entry_points(struct wheel *wheel, struct error *err)
{
	AUTO(buf) struct buf text = BUF_INIT;
	if (wheel_read_metadata(&text, wheel, "entry_points.txt", err) < 0)
		return -1;
	for (struct ini_cursor cursor = ini_start(buf_span(&text)); ini_next(&cursor);) {
		bool is_script = span_is(cursor.section, "console_scripts") || span_is(cursor.section, "gui_scripts");
		const char *path;
		if (is_script && venv_add_entry_point(&path, wheel->arena, wheel->unit, cursor.line, err) < 0)
			return -1;
	}
	return 0;
}

int wheel_install_scripts(struct wheel *wheel, struct error *err)
{
	for (size_t i = 0; i < wheel->members.len; i++) {
		struct unit_entry *entry = &wheel->unit->entries.items[i];
		if (!path_is_under(entry->item.path, VENV_BIN) ||
		    !strstr(wheel->members.items[i]->name, ".data/scripts/"))
			continue;
		if (rewrite_interpreter(wheel->unit, entry, err) < 0)
			return -1;
	}
	return add_entry_points(wheel, err);
}
