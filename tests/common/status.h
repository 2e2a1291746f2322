/*
 * Statuses by name, for what the test programs print. No library is asked, so naming a status adds
 * no call to a trace or to the fault sweep. A status that is not listed comes out as its number.
 */
#ifndef CLIENT_STATUS_H
#define CLIENT_STATUS_H

#include <stdio.h>

#define STATUS_DIGITS 12

/* The result lasts until the end of the enclosing block. */
#define DRIVER_STATUS(status) driver_status_name((int)(status), (char[STATUS_DIGITS]){0})
#define CUFFT_STATUS(status) cufft_status_name((int)(status), (char[STATUS_DIGITS]){0})

struct status_name {
    int status;
    const char *name;
};

static inline const char *status_name(const struct status_name *names, int status, char *digits)
{
    for (; names->name; names++)
        if (names->status == status)
            return names->name;
    snprintf(digits, STATUS_DIGITS, "%d", status);
    return digits;
}

static inline const char *driver_status_name(int status, char *digits)
{
    static const struct status_name names[] = {
        {0, "SUCCESS"},
        {1, "INVALID_VALUE"},
        {2, "OUT_OF_MEMORY"},
        {3, "NOT_INITIALIZED"},
        {46, "DEVICE_UNAVAILABLE"},
        {100, "NO_DEVICE"},
        {101, "INVALID_DEVICE"},
        {201, "INVALID_CONTEXT"},
        {719, "LAUNCH_FAILED"},
        {801, "NOT_SUPPORTED"},
        {0, NULL},
    };
    return status_name(names, status, digits);
}

static inline const char *cufft_status_name(int status, char *digits)
{
    static const struct status_name names[] = {
        {0, "SUCCESS"},       {1, "INVALID_PLAN"},   {2, "ALLOC_FAILED"},
        {4, "INVALID_VALUE"}, {5, "INTERNAL_ERROR"}, {6, "EXEC_FAILED"},
        {8, "INVALID_SIZE"},  {16, "NOT_SUPPORTED"}, {0, NULL},
    };
    return status_name(names, status, digits);
}

#endif
