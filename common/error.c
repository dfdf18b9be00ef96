#include "common/error.h"
#include "common/buf.h"
#include "common/login.h"
#include <stdio.h>

void error_format(struct error *err, enum error_kind kind, const char *format, ...)
{
	/* Formatted apart, since the arguments may point into the old message. */
	char message[sizeof(err->message)];
	va_list args;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	memcpy(err->message, message, strlen(message) + 1);
	err->kind = kind;
	err->hint[0] = '\0';
}

void error_format_errno(struct error *err, enum error_kind kind, const char *format, ...)
{
	int cause = errno;
	AUTO(buf) struct buf what = BUF_INIT;
	va_list args;
	va_start(args, format);
	buf_vprintf(&what, format, args);
	va_end(args);
	char text[128];
	error_format(err, kind, "%s: %s", buf_str(&what), strerror_r(cause, text, sizeof(text)));
	errno = cause;
}

void error_format_prefix(struct error *err, const char *format, ...)
{
	AUTO(buf) struct buf message = BUF_INIT;
	va_list args;
	va_start(args, format);
	buf_vprintf(&message, format, args);
	va_end(args);
	buf_printf(&message, ": %s", err->message);
	snprintf(err->message, sizeof(err->message), "%s", buf_str(&message));
}

void error_format_hint(struct error *err, const char *format, ...)
{
	char hint[sizeof(err->hint)];
	va_list args;
	va_start(args, format);
	vsnprintf(hint, sizeof(hint), format, args);
	va_end(args);
	memcpy(err->hint, hint, strlen(hint) + 1);
}

int error_exit_code(const struct error *err)
{
	switch (err->kind) {
	case ERR_INPUT:
		return 2;
	case ERR_RESOLVE:
		return 3;
	case ERR_HOST:
		return 5;
	default:
		return 4;
	}
}

void error_print(const struct error *err, const char *program)
{
	AUTO(buf) struct buf text = BUF_INIT;
	buf_printf(&text, "%s: ", program);
	login_add_printable_without(&text, span_of(err->message));
	if (err->hint[0]) {
		buf_add_str(&text, "\nhint: ");
		buf_add_printable(&text, span_of(err->hint));
	}
	fprintf(stderr, "%s\n", buf_str(&text));
}

void bug_at(const char *file, int line, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	fprintf(stderr, "envbuild: internal error at %s:%d: ", file, line);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	abort();
}
