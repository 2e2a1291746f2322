/* How much each device has been charged, and the limit on that. */
#ifndef GS_BUDGET_ACCOUNT_H
#define GS_BUDGET_ACCOUNT_H

#include <stdbool.h>
#include <stdint.h>

/* In bytes, or GS_UNLIMITED. Under mode=observe it is reported but not enforced. */
uint64_t gs_account_limit(int device);

/* Charges `bytes` unless that would pass the limit. Call it before the driver is asked. */
bool gs_account_reserve(int device, uint64_t bytes);

void gs_account_refund(int device, uint64_t bytes);

uint64_t gs_account_used(int device);

#endif
