#include "common/project_name.h"
#include <ctype.h>

static bool is_name_separator(char character)
{
	return character == '-' || character == '_' || character == '.';
}

char *project_name_normalise(struct arena *arena, struct span name)
{
	char *normal = arena_array(arena, char, name.len + 1);
	size_t len = 0;
	for (size_t i = 0; i < name.len; i++) {
		if (!is_name_separator(name.data[i]))
			normal[len++] = tolower((unsigned char)name.data[i]);
		else if (i == 0 || !is_name_separator(name.data[i - 1]))
			normal[len++] = '-';
	}
	return normal;
}

size_t project_name_length(struct span text)
{
	size_t len = 0;
	while (len < text.len && (isalnum((unsigned char)text.data[len]) || is_name_separator(text.data[len])))
		len++;
	return len;
}

bool project_name_valid(struct span name)
{
	return name.len && project_name_length(name) == name.len && !is_name_separator(name.data[0]) &&
	       !is_name_separator(name.data[name.len - 1]);
}
