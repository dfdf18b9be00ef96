#include "cli/help.h"
#include "common/product.h"
#include <stdio.h>

static void print_options(const char *title, const struct option_spec *options)
{
	if (!options)
		return;
	printf("\n%s:\n", title);
	options_print(options);
}

void help_print_overview(const struct command *const *commands, size_t count, const struct option_spec *global)
{
	puts("envbuild builds GPU environments and proves that they work.\n\n"
	     "Usage: envbuild MANIFEST [OPTIONS]\n"
	     "       envbuild COMMAND [ARGUMENTS] [OPTIONS]\n\nCommands:");
	for (size_t i = 0; i < count; i++)
		printf("  %-10s %s\n", commands[i]->name, commands[i]->summary);
	print_options("Options of every command", global);
	puts("\n'envbuild COMMAND --help' shows a command's own options.");
}

void help_print_command(const struct command *command, const struct option_spec *global)
{
	const char *usage = command->usage ? command->usage : "";
	printf("Usage: envbuild %s [OPTIONS]%s%s\n  %s\n", command->name, *usage ? " " : "", usage, command->summary);
	print_options("Options", command->options);
	print_options("Options of every command", global);
}

static json_t *describe_options(const struct option_spec *options)
{
	json_t *list = json_array();
	for (const struct option_spec *option = options; option && option->name; option++) {
		const char letter[] = { option->letter, '\0' };
		json_array_append_new(list,
				      json_pack("{s:s, s:s, s:s, s:s}", "name", option->name, "letter", letter, "value",
						option->value ? option->value : "", "help", option->help));
	}
	return list;
}

void help_print_json(const struct command *const *commands, size_t count, const struct option_spec *global)
{
	json_t *list = json_array();
	for (size_t i = 0; i < count; i++) {
		const struct command *command = commands[i];
		json_array_append_new(list, json_pack("{s:s, s:s, s:s, s:o}", "name", command->name, "usage",
						      command->usage ? command->usage : "", "summary", command->summary,
						      "options", describe_options(command->options)));
	}
	AUTO(json)
	json_t *help = json_pack("{s:s, s:o, s:o}", "version", ENVBUILD_VERSION, "commands", list, "options",
				 describe_options(global));
	json_print(help);
}
