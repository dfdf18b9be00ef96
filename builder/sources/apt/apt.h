#pragma once
/* A base's packages, from apt repositories into the lock. */
#include "builder/resolve/resolve.h"
#include "builder/sources/distro.h"

/* The details of a KIND_DEB package. */
#define DEB_SUITE "suite"
#define DEB_SOURCE_PACKAGE "source-package" /* where it differs; security advisories go by it */

/* Locks a whole system of this distribution, and sets the lock's base_date, glibc, gcc and Python. */
MUST_CHECK int apt_resolve_system(struct resolution *resolution, const struct distro *distro, struct error *err);
