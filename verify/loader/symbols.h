#pragma once
/* What can be told of a symbol or a library from its name alone. The facts are in data/. */
#include "common/arena.h"

/* The C++ name with its parameters, the standard library's long spellings shortened; any other name as it is. */
const char *symbol_demangle(struct arena *arena, const char *symbol);
/* "c10::cuda::check" for any overload of it, without ABI tags. */
const char *symbol_function_name(struct arena *arena, const char *symbol);

enum string_abi { STRING_ABI_UNKNOWN, STRING_ABI_OLD, STRING_ABI_CXX11 };
/* Which std::string the symbol mentions, if any. */
enum string_abi symbol_string_abi(struct arena *arena, const char *symbol);

struct symbol_origin {
	const char *project; /* "NCCL", "the CUDA runtime", "torch" */
	const char *library; /* as the linker's -l takes it: "nccl" */
	const char *package; /* the Python package that ships it, less any "-cuNN"; or NULL */
	const char *since;   /* the first release that has the symbol, or NULL */
};

/* False if the name does not tell. */
bool symbol_origin(struct symbol_origin *out, struct arena *arena, const char *symbol);
/* The release that first had a symbol version: "GCC 12" for GLIBCXX_3.4.30, "glibc 2.34". NULL if unknown. */
const char *symbol_version_release(struct arena *arena, const char *version);

/* "libcudart" for libcudart.so.12, and for a bundled copy such as libcudart-d0da41ae.so.11.0. */
const char *library_stem(struct arena *arena, const char *soname);
/* The Debian or Ubuntu package of a library: "libgl1" for libGL.so.1. NULL if unknown. */
const char *library_system_package(struct arena *arena, const char *soname);
/* The wheel that ships a library: "nvidia-cuda-runtime-cu12" for libcudart.so.12. NULL if unknown. */
const char *library_wheel(struct arena *arena, const char *soname);
