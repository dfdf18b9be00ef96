#include "common/csv.h"

struct span csv_take_field(struct span *line, struct buf *storage)
{
	struct span field;
	if (!span_eat(line, "\"")) {
		span_cut(*line, ",", &field, line);
		return field;
	}
	buf_resize(storage, 0);
	while (span_cut(*line, "\"", &field, line)) {
		buf_add_span(storage, field);
		if (!span_eat(line, "\""))
			break;
		buf_add_char(storage, '"');
	}
	span_eat(line, ",");
	return buf_span(storage);
}

void buf_add_csv_field(struct buf *out, const char *text)
{
	if (!strpbrk(text, ",\"\r\n")) {
		buf_add_str(out, text);
		return;
	}
	buf_add_char(out, '"');
	buf_add_replaced(out, span_of(text), "\"", "\"\"");
	buf_add_char(out, '"');
}
