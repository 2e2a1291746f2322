/* The subcommands. Each is a function command_NAME, in a file NAME.c, and gets its name as argv[0].
 */
#ifndef GPUSHIM_COMMANDS_H
#define GPUSHIM_COMMANDS_H

#define EXIT_USAGE 2

/* X(name, arguments, what it does) */
#define COMMANDS(X)                                                                                \
    X(run, "[FLAG...] [--] COMMAND...", "Run a command, and all that it starts, under gpushim")    \
    X(config, "[--json] [FLAG...]", "Show each setting and where it came from")                    \
    X(explain, "[--json] [LOG...]", "Name the cause of a failure, by default in the latest run")   \
    X(report, "[LOG...] -o FILE", "Write a page (.html), or a trace for Perfetto (.json)")         \
    X(doctor, "[-- COMMAND...]", "Check the driver and the libraries, or those of a command")      \
    X(selftest, "[FOLDER...]", "Check caps, splits and slices on your own card and libraries")     \
    X(status, "[--all] [--json | --prometheus] [--watch]",                                         \
      "Show live processes and what they hold")                                                    \
    X(queue, "[--json]", "Show every user's claims on GPUs, and who waits")

#define DECLARE_COMMAND(name, ...) int command_##name(int argc, char **argv);
COMMANDS(DECLARE_COMMAND)

/* Prints the problem, if there is one, and the command's usage. Returns the exit status. */
int usage_of(const char *command, const char *bad_argument);

#endif
