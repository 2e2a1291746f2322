/* gpushim status --all and --prometheus: every user's processes, from the board. */
#ifndef GPUSHIM_STATUS_EVERYONE_H
#define GPUSHIM_STATUS_EVERYONE_H

enum status_format {
    AS_TABLE,
    AS_JSON,
    FOR_PROMETHEUS
};

void print_everyone(enum status_format format);

#endif
