#pragma once
/* What the rest of the ELF reader needs from symbols.c. */
#include "verify/elf/elf.h"

enum { VERSION_INDEX_MASK = 0x7fff, VERSION_HIDDEN = 0x8000 };

/* Sets symbol_count, which only the hash tables tell. False if they are damaged. */
bool elf_count_symbols(struct elf *elf);
/* Without its version. */
struct elf_symbol elf_symbol_from(const Elf64_Sym *raw, struct span strings);
