#pragma once
/* Many packages help the loader from Python: they open a library by its path before the extension that needs it, or
 * make its symbols global. That code cannot be followed, so where the loader would fail we look for signs of it. */
#include "verify/model/imports.h"

struct helper {
	struct inventory *inventory;
	struct package *package;
	const struct import_plan *plan;
	/* Native code that we cannot read opens this object, and is trusted to have prepared for it. */
	bool plugin;
	bool on_demand;	    /* Python code that we have not followed opens it, perhaps after its libraries */
	bool assume_python; /* there is no interpreter to read Python's own symbols from */
};

/* Borrows `helper`. */
struct assistance assistance_of(struct helper *helper);
/* Whether any of its Python source opens native libraries. */
bool package_loads_libraries(struct inventory *inventory, struct package *package);
/* The installed packages that it requires, directly or not, under any extra. */
const struct packages *package_requirements(struct inventory *inventory, struct package *package);
/* Whether it requires the other directly and under no extra. */
bool package_declares(const struct inventory *inventory, const struct package *package, const char *other);
