/* The subcommands. Each is a function command_NAME, and gets its name as argv[0]. */
#ifndef GPUSHIM_COMMANDS_H
#define GPUSHIM_COMMANDS_H

#define EXIT_USAGE 2

/* X(name, arguments, what it does, the arguments of an example) */
#define COMMANDS(X)                                                                                \
    X(run, "[FLAG...] [--] COMMAND...", "Run a command, and all that it starts, under gpushim",    \
      "-- python train.py")                                                                        \
    X(explain, "[--json] [LOG...]", "Say why the latest job failed, and what to try", "--json")    \
    X(report, "[LOG...] -o FILE", "Write a page (.html), or a trace for Perfetto (.json)",         \
      "-o report.html")                                                                            \
    X(enable, "[PYTHON]", "Start every Python of this environment under gpushim, notebooks too",   \
      "~/envs/train/bin/python")                                                                   \
    X(disable, "[PYTHON]", "Undo gpushim enable", "~/envs/train/bin/python")                       \
    X(status, "[--all] [--json | --prometheus] [--watch]",                                         \
      "Show live processes and what they hold", "--all")                                           \
    X(queue, "[--json]", "Show every user's claims on GPUs, and who waits", "--json")              \
    X(config, "[--json] [FLAG...]", "Show each setting and where it came from",                    \
      "--config job.conf --limit 6G")                                                              \
    X(doctor, "[-- COMMAND...]", "Check the driver and the libraries, or those of a command",      \
      "-- python train.py")                                                                        \
    X(selftest, "[FOLDER...]", "Check caps, splits and slices on your own card and libraries",     \
      "~/envs/train")

#define DECLARE_COMMAND(name, ...) int command_##name(int argc, char **argv);
COMMANDS(DECLARE_COMMAND)

/* Prints the problem, if there is one, and the command's usage. Returns the exit status. */
int usage_of(const char *command, const char *bad_argument);

#endif
