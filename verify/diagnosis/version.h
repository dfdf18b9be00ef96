#pragma once
#include "verify/diagnosis/cause.h"

/* For symbol versions that one library lacks. */
struct finding version_finding(struct model *model, const struct cause *cause);
