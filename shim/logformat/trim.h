#ifndef GS_LOGFORMAT_TRIM_H
#define GS_LOGFORMAT_TRIM_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Shrinks a full log in place, to its first records of note and the latest of each kind, and counts
 * the lines dropped. The caller has the turn to write. A file that holds anything but records is
 * left as it is, with errno set to EFBIG.
 */
bool gs_log_trim(int descriptor, uint64_t *dropped);

#endif
