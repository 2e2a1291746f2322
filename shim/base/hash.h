/* uthash as a guest must use it: a failed malloc leaves the item out, and never exits. */
#ifndef GS_BASE_HASH_H
#define GS_BASE_HASH_H

#include <stdint.h>
#include <string.h>

/* Keys are one or two 64-bit words, often addresses whose low bits are all zero. */
static inline unsigned gs_hash_words(const void *key, size_t bytes)
{
    uint64_t words[2] = {0};
    memcpy(words, key, bytes < sizeof words ? bytes : sizeof words);
    uint64_t mixed = (words[0] ^ words[1] * 31) * UINT64_C(0x9e3779b97f4a7c15);
    return (unsigned)((mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, bytes, hash) ((hash) = gs_hash_words(key, bytes))
#include <uthash.h>

#define GS_HASH_WAS_ADDED(item) ((item)->hh.tbl != NULL)

#endif
