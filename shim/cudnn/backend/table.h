/* The program's live backend descriptors, by address. Each function takes the lock by itself. */
#ifndef GS_CUDNN_BACKEND_TABLE_H
#define GS_CUDNN_BACKEND_TABLE_H

#include "cudnn/backend/descriptor.h"

struct gs_sliced_plan;

/* False if the host has no memory for it. */
bool gs_table_add(void *address, int type);

/* These two return a plan's slices, or NULL. The caller must release them. */
struct gs_sliced_plan *gs_table_remove(void *address);
struct gs_sliced_plan *gs_table_clear(void *address);

void gs_table_set(void *address, const struct gs_attribute *attribute);

/* After a Set that failed, the library may hold any part of the value. */
void gs_table_distrust(void *address);

/* True if it is a plan that has a convolution in it. */
bool gs_table_finalize(void *address);

void gs_table_fill(void *source, int attribute, void *const *addresses, long count);
void gs_table_forget_handle(const void *handle);

/* Copies what is known. False if nothing is. */
bool gs_table_read(const void *address, struct gs_descriptor *copy);
bool gs_table_read_reference(struct gs_reference reference, struct gs_descriptor *copy);

/* Whether all are engine configurations that hold nothing yet. */
bool gs_table_are_empty_configs(void *const *addresses, long count);

/* A configuration has told this sliced size. */
void gs_table_promise(struct gs_reference config, uint64_t workspace);

/* A list has put this configuration ahead of an oversized one. */
void gs_table_promote(const void *config, const struct gs_conv_promotion *promotion);

/* A plan's size is to be decided when the program asks for it. */
void gs_table_defer(struct gs_reference plan);

/*
 * A plan tells this size, for these slices or NULL. False if it is gone, or another thread has
 * settled it: the caller then keeps the slices.
 */
bool gs_table_settle(struct gs_reference plan, uint64_t workspace, struct gs_sliced_plan *slices);

/*
 * The largest size that a live plan has told, among those that could share a workspace with one of
 * this convolution: those of a smaller batch, and those of the same that need `whole` too.
 */
uint64_t gs_table_largest_sharer(const struct gs_conv_geometry *geometry, uint64_t whole);

/* NULL if the plan is whole.  */
const struct gs_sliced_plan *gs_table_slices(const void *plan);

#endif
