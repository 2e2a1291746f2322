/* The accounts that processes leave under runtime_dir, as the commands use them. */
#ifndef GPUSHIM_LOGS_ACCOUNTS_H
#define GPUSHIM_LOGS_ACCOUNTS_H

#include "digest.h"
#include "files.h"

/*
 * `run` is the latest job by the logs, whose last record is of `time`, or is empty. If the accounts
 * know of a later one, it is put there. Either way its logs are added. False if it has no account.
 */
bool accounts_choose_run(char run[static 64], int64_t time, struct log_files *logs);

/* Adds how each process ended. With an empty `run`, only those in the digest already are looked
 * for. */
void accounts_add(struct digest *digest, const char *run);

/* The kills for lack of host memory in its cgroup since it began, or GS_UNLIMITED if unknown. */
uint64_t account_oom_kills(const struct gs_run *run);

#endif
