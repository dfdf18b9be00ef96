/* Section headers, and the full symbol table that only they lead to. */
#include "verify/elf/record.h"
#include "verify/elf/symbols.h"

static bool section_bytes(struct span *out, const struct elf *elf, const Elf64_Shdr *header)
{
	if (header->sh_type == SHT_NOBITS || header->sh_type == SHT_NULL) {
		*out = span_slice(elf->bytes, 0, 0);
		return true;
	}
	*out = span_slice(elf->bytes, header->sh_offset, header->sh_size);
	return out->len == header->sh_size;
}

int elf_read_sections(struct elf_sections *out, struct arena *arena, const struct elf *elf, struct error *err)
{
	Elf64_Ehdr file;
	*out = (struct elf_sections){ 0 };
	if (!RECORD_AT(&file, elf->bytes, 0) || !file.e_shoff)
		return 0;

	/* Numbers too large for the file's header are kept in section 0. */
	struct span table = span_slice(elf->bytes, file.e_shoff, SIZE_MAX), names;
	Elf64_Shdr header;
	bool readable = RECORD_NUMBER(&header, table, 0) && file.e_shentsize == sizeof(header);
	uint64_t count = file.e_shnum ?: header.sh_size;
	uint32_t names_index = file.e_shstrndx == SHN_XINDEX ? header.sh_link : file.e_shstrndx;
	if (!readable || count > table.len / sizeof(header) || !RECORD_NUMBER(&header, table, names_index) ||
	    !section_bytes(&names, elf, &header))
		return error_set(err, ERR_INTEGRITY, "its section headers lie outside the file");
	names = string_table(names);

	for (size_t i = 0; i < count; i++) {
		RECORD_NUMBER(&header, table, i);
		struct elf_section section = { .name = string_at(names, header.sh_name) ?: "",
					       .type = header.sh_type,
					       .link = header.sh_link,
					       .flags = header.sh_flags };
		/* A cubin has sections of its own types, such as shared memory, that take no room in the file. */
		if (!section_bytes(&section.bytes, elf, &header) && elf->machine != EM_CUDA)
			return error_set(err, ERR_INTEGRITY, "its section '%s' lies outside the file", section.name);
		vec_push(arena, out, section);
	}
	return 0;
}

const struct elf_section *elf_find_section(const struct elf_sections *sections, const char *name)
{
	vec_each (section, sections)
		if (str_is(section->name, name))
			return section;
	return NULL;
}

struct elf_symbols elf_static_symbols(struct arena *arena, const struct elf_sections *sections)
{
	struct elf_symbols symbols = { 0 };
	vec_each (section, sections) {
		if (section->type != SHT_SYMTAB || section->link >= sections->len)
			continue;
		struct span names = string_table(sections->items[section->link].bytes);
		Elf64_Sym raw;
		for (size_t i = 0; RECORD_NUMBER(&raw, section->bytes, i); i++)
			vec_push(arena, &symbols, elf_symbol_from(&raw, names));
		break;
	}
	return symbols;
}
