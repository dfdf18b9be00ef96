#include "common/clock.h"
#include <ctype.h>
#include <time.h>

double clock_seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool parse_time_of_day(const char *text, int64_t *seconds)
{
	struct tm time = { 0 }, zone = { 0 };
	const char *rest = strchr("Tt ", *text) ? strptime(text + 1, "%H:%M:%S", &time) : NULL;
	if (!rest)
		return false;
	if (*rest == '.')
		rest += 1 + strspn(rest + 1, "0123456789");
	if (*rest)
		rest = strptime(rest, "%z", &zone);
	*seconds = time.tm_hour * 3600 + time.tm_min * 60 + time.tm_sec - zone.tm_gmtoff;
	return rest && !*rest;
}

bool clock_parse(const char *text, int64_t *unix_time)
{
	struct tm date = { 0 };
	int64_t time_of_day = 0;
	const char *rest = text && strspn(text, "0123456789") == 4 ? strptime(text, "%Y-%m-%d", &date) : NULL;
	if (!rest || (*rest && !parse_time_of_day(rest, &time_of_day)))
		return false;
	/* timegm turns 30 February into a day of March. */
	int day = date.tm_mday;
	int64_t midnight = timegm(&date);
	if (date.tm_mday != day)
		return false;
	*unix_time = midnight + time_of_day;
	return true;
}

bool clock_parse_duration(const char *text, int64_t *seconds)
{
	static const char units[] = "smhdw";
	static const int64_t unit_seconds[] = { 1, 60, 3600, SECONDS_PER_DAY, 7 * SECONDS_PER_DAY };
	size_t len = strlen(text);
	const char *unit = len ? strchr(units, tolower((unsigned char)text[len - 1])) : NULL;
	uint64_t count;
	return unit && span_to_u64((struct span){ text, len - 1 }, &count) &&
	       !__builtin_mul_overflow(count, unit_seconds[unit - units], seconds);
}

const char *clock_format(struct arena *arena, int64_t unix_time)
{
	char text[64] = "";
	struct tm fields;
	time_t time = unix_time;
	if (gmtime_r(&time, &fields))
		strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &fields);
	return arena_str(arena, text);
}
