/* A bundle in Markdown, short enough for an issue tracker. */
#include "workflows/bundle/bundle.h"

#include "common/markdown.h"
#include "common/product.h"
#include "common/text.h"

enum { SHOWN_OUTPUT_BYTES = 6000, SHOWN_ITEMS = 40 };

static void write_row(struct buf *out, struct arena *arena, const char *name, const char *value)
{
	if (value && *value)
		buf_printf(out, "| %s | %s |\n", name, markdown_code(arena, value));
}

static void write_folded(struct buf *out, const char *title, const char *text)
{
	if (!*text)
		return;
	buf_printf(out, "\n<details><summary>%s</summary>\n\n", title);
	buf_add_markdown_block(out, text);
	buf_add_str(out, "\n</details>\n");
}

static void write_machine(struct buf *out, struct arena *arena, const struct bundle *bundle)
{
	buf_add_str(out, "| | |\n|---|---|\n");
	write_row(out, arena, "verdict", verdict_name(report_verdict(&bundle->report)));
	write_row(out, arena, "platform", bundle->manifest.image.platform->name);
	vec_each (fact, &bundle->host)
		if (!str_is(fact->key, "topology"))
			write_row(out, arena, fact->key, fact->value);
	write_row(out, arena, "envbuild", ENVBUILD_VERSION);
}

static void write_command(struct buf *out, struct arena *arena, const struct recorded_command *command)
{
	if (!command->argv.len)
		return;
	size_t len = strlen(command->output);
	bool cut = len > SHOWN_OUTPUT_BYTES;
	buf_printf(out, "\n### Command (exit status %d)\n\n", command->status);
	buf_add_markdown_block(out, arena_printf(arena, "$ %s\n%s%s", text_join_words(arena, &command->argv),
						 cut ? "[...]" : "",
						 command->output + (cut ? len - SHOWN_OUTPUT_BYTES : 0)));
}

static void write_list(struct buf *out, struct arena *arena, const char *title, const struct strlist *items)
{
	if (items->len)
		buf_printf(out, "\n### %s\n\n", title);
	for (size_t i = 0; i < items->len && i < SHOWN_ITEMS; i++)
		buf_printf(out, "- %s\n", markdown_code(arena, items->items[i]));
	if (items->len > SHOWN_ITEMS)
		buf_printf(out, "- and %zu more\n", items->len - SHOWN_ITEMS);
}

void bundle_write_summary(struct buf *out, const struct bundle *bundle)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	AUTO(buf) struct buf report = BUF_INIT;
	report_write_text(&report, &bundle->report, TEXT_FOR_FILE);
	struct strlist packed = { 0 };
	vec_each (file, &bundle->packed)
		strlist_add(&arena, &packed, arena_printf(&arena, "%s: %s", file->key, file->value));

	buf_add_str(out, BUNDLE_SUMMARY_START);
	write_machine(out, &arena, bundle);
	buf_add_str(out, "\n### Findings\n\n");
	buf_add_markdown_block(out, buf_str(&report));
	write_command(out, &arena, &bundle->command);
	write_list(out, &arena, "Packed, since no index has it", &packed);
	write_list(out, &arena, "Left out", &bundle->left_out);
	write_folded(out, "Packages", strlist_join(&arena, &bundle->manifest.packages, "\n"));
	write_folded(out, "Topology", span_of(pairs_get(&bundle->host, "topology")).data);
}
