/* From an address to the allocation that holds it, and to its contents. */
#include "driver.h"

#include <search.h>

static void *tree;

/* Regions never overlap, so "equal" can mean "overlapping". */
static int compare(const void *left, const void *right)
{
    const struct region *a = left, *b = right;
    if (a->base < b->base)
        return b->base - a->base >= a->bytes ? -1 : 0;
    return a->base - b->base >= b->bytes ? 1 : 0;
}

struct region *region_add(enum region_kind kind, CUdeviceptr base, size_t bytes, int place)
{
    static unsigned long long last_id;
    struct region *region = sim_calloc(1, sizeof *region);
    region->kind = kind;
    region->base = base;
    region->bytes = bytes;
    region->place = place;
    region->reached_by = place == HOST ? ALL_DEVICES : 1U << place;
    region->id = ++last_id;
    struct region **added = tsearch(region, &tree, compare);
    if (!added)
        sim_abort("the host is out of memory");
    if (*added != region)
        sim_abort("host memory at %#llx was freed while CUDA still knew it", (*added)->base);
    return region;
}

void region_forget_contents(struct region *region)
{
    if (region->borrows_view || !region->view)
        return;
    pages_release((CUdeviceptr)region->view, region->bytes);
    free(region->poisoned);
    region->view = NULL;
    region->poisoned = NULL;
}

void region_remove(struct region *region)
{
    if (region->context)
        DL_DELETE(region->context->regions, region);
    tdelete(region, &tree, compare);
    region_forget_contents(region);
    free(region);
}

void region_trace(const char *verb, const struct region *region)
{
    static const char *const kinds[] = {
        [REGION_LINEAR] = "linear",   [REGION_MANAGED] = "managed",
        [REGION_PINNED] = "pinned",   [REGION_REGISTERED] = "registered",
        [REGION_POOL] = "pool",       [REGION_GRAPH] = "graph",
        [REGION_MAPPING] = "mapping",
    };
    sim_trace("%s %s device=%d bytes=%zu address=%#llx", verb, kinds[region->kind], region->place,
              region->bytes, region->base);
}

struct region *region_overlapping(CUdeviceptr address, size_t bytes)
{
    struct region key = {.base = address, .bytes = bytes};
    struct region **found = tfind(&key, &tree, compare);
    return found ? *found : NULL;
}

struct region *region_at(CUdeviceptr base, enum region_kind kind)
{
    struct region *region = region_overlapping(base, 1);
    return region && region->base == base && region->kind == kind ? region : NULL;
}

static size_t bytes_within(const struct region *region, CUdeviceptr address, size_t bytes)
{
    size_t left = region->bytes - (address - region->base);
    return bytes < left ? bytes : left;
}

/* Only mappings of one reservation continue each other: their views are adjacent too. */
static struct region *continuation(const struct region *region)
{
    if (region->kind != REGION_MAPPING)
        return NULL;
    struct region *next = region_at(region->base + region->bytes, REGION_MAPPING);
    return next && next->view == region->view + region->bytes ? next : NULL;
}

bool region_covers(CUdeviceptr address, size_t bytes)
{
    for (struct region *region = region_overlapping(address, 1); region;
         region = continuation(region)) {
        size_t part = bytes_within(region, address, bytes);
        if (part == bytes)
            return true;
        address += part;
        bytes -= part;
    }
    return false;
}

/* For a span that region_covers, or that lies in no region. */
size_t region_before_seam(CUdeviceptr address, size_t bytes)
{
    const struct region *first = region_overlapping(address, 1);
    for (const struct region *region = first; region && region->base < address + bytes;
         region = continuation(region))
        if ((region->place == HOST) != (first->place == HOST))
            return region->base - address;
    return bytes;
}

static bool is_reachable(const struct region *region, CUcontext reader)
{
    if (!reader)
        return region->reached_by != 0;
    unsigned peers = region->kind == REGION_LINEAR ? reader->peers : 0;
    return region->reached_by & (1U << reader->device | peers);
}

/* Bytes of 0xff are a NaN in every floating-point type. */
static void poison_untouched(struct region *region, size_t offset, size_t bytes)
{
    if (!region->poisoned || !sim_settings()->computes)
        return;
    for (size_t chunk = offset / POISON_CHUNK_BYTES; chunk * POISON_CHUNK_BYTES < offset + bytes;
         chunk++) {
        size_t start = chunk * POISON_CHUNK_BYTES;
        if (region->poisoned[chunk])
            continue;
        memset(region->view + start, 0xff,
               bytes_within(region, region->base + start, POISON_CHUNK_BYTES));
        region->poisoned[chunk] = true;
    }
}

static char *view_of(struct region *region, size_t offset, size_t bytes)
{
    if (!region->view) {
        region->view = pages_zeroed(region->bytes);
        region->poisoned = sim_calloc(region->bytes / POISON_CHUNK_BYTES + 1, 1);
    }
    poison_untouched(region, offset, bytes);
    return region->view + offset;
}

/* With no `reader`, memory that any device can reach will do. */
void *region_resolve(CUdeviceptr address, size_t bytes, CUcontext reader)
{
    if (!region_covers(address, bytes))
        return NULL;
    char *start = NULL;
    do {
        struct region *region = region_overlapping(address, 1);
        if (!region || !is_reachable(region, reader))
            return NULL;
        size_t part = bytes_within(region, address, bytes);
        char *view = view_of(region, address - region->base, part);
        start = start ? start : view;
        address += part;
        bytes -= part;
    } while (bytes > 0);
    return start;
}
