#pragma once
/* The two forms of an index page. */
#include "builder/sources/pypi/project.h"

#define PAGE_ACCEPT "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1"

/* Adds the page's files that belong to `project`. Uses the page's `body` and `url` alone. */
MUST_CHECK int page_add_files(struct project *project, struct arena *arena, const struct page *page, const char *source,
			      struct error *err);
