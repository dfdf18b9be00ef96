#pragma once
/* The certificate authorities of the system, and those that the user's tools name. */
#include "common/arena.h"

/* All of them as one PEM file, or nothing before certificates_load, which takes tens of milliseconds. */
struct span certificates_bundle(void);
void certificates_load(void);
bool certificates_are_loaded(void);
/* What to do about a server that they do not verify. */
const char *certificates_advice(struct arena *arena);
