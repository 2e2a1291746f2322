#ifndef GS_GROUP_RUNTIME_DIR_H
#define GS_GROUP_RUNTIME_DIR_H

#include "base/text.h"

/*
 * Puts this user's folder for rosters in `path`, and makes it if need be. On failure it sets errno,
 * and `path` is the last one tried.
 */
bool gs_runtime_dir(struct gs_text *path);

#endif
