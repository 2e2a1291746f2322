/* The gpushim command: it chooses a subcommand from the table in commands.h, or prints help. */
#include "commands.h"
#include "flags.h"
#include "gpushim.h"
#include "output.h"

#include <string.h>

#define WHERE_LOGS_ARE                                                                             \
    "\nLogs are in ~/.local/state/gpushim, unless XDG_STATE_HOME or the setting `log` moves "      \
    "them.\n"                                                                                      \
    "A healthy job writes none.\n"

static void print_row(FILE *out, const char *name, const char *meaning, const char *fallback)
{
    fprintf(out, "  %-23s %s", name, meaning);
    fprintf(out, *fallback ? " [%s]\n" : "%s\n", fallback);
}

static void print_flags(FILE *out)
{
    fputs("\nFlags, which beat the GPUSHIM_* variables, which beat the config files:\n", out);
    for (int i = 0; i < FLAG_COUNT; i++) {
        struct flag flag = flag_at(i);
        print_row(out, FORMAT("%s %s", flag.name.text, flag.placeholder), flag.meaning,
                  flag.fallback);
    }
}

/* What `gpushim COMMAND --help` prints after its first example, if anything. */
static void print_details(const char *command)
{
    if (strcmp(command, "run") == 0) {
        fputs(
            "  gpushim run --limit 50% -- torchrun --nproc-per-node 2 train.py\n"
            "  gpushim run --profile -- python train.py\n"
            "  gpushim run --limit 6G --group sweep -- python trial.py\n"
            "  gpushim run --gpus 1 --wait 2h -- python train.py\n"
            "  gpushim run --need 10G --wait 30m --spill 1G -- ./solver\n"
            "  gpushim run --mode observe --log stderr -- ./solver\n"
            "\nThe exit status is the command's own, or 125 if gpushim failed or --gpus got none,\n"
            "126 if the command could not be run, and 127 if it was not found.\n",
            stdout);
        print_flags(stdout);
    } else if (strcmp(command, "selftest") == 0) {
        fputs("\nIt uses the first visible card, and under 256 MiB of it beside a context. A "
              "FOLDER is\n"
              "a Python environment, a toolkit, or any folder that holds cuFFT or cuDNN.\n"
              "\nThe exit status is 0 if no check failed, 1 if one did, and 3 if none could run.\n",
              stdout);
    } else if (strcmp(command, "config") == 0) {
        puts("\nIt takes the flags of `gpushim run`, and exits 2 if a setting is bad.");
    } else if (strcmp(command, "enable") == 0) {
        puts("\nWith no PYTHON it is the one that gpushim was installed for, or else python3 on "
             "PATH.\n"
             "Give settings as GPUSHIM_* variables, or in ~/.config/gpushim/gpushim.conf.");
    }
}

#define ROW(name, arguments, purpose, example) {#name, arguments, purpose, example, command_##name},
static const struct command {
    const char *name, *arguments, *purpose, *example;
    int (*run)(int argc, char **argv);
} commands[] = {COMMANDS(ROW)};

static const struct command *command_named(const char *name)
{
    for (size_t i = 0; i < GS_COUNT(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    return NULL;
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

int usage_of(const char *name, const char *bad_argument)
{
    const struct command *command = command_named(name);
    bool is_error = !asks_for_help(bad_argument);
    if (is_error)
        fprintf(stderr, "gpushim: %s does not take \"%s\"\n", name, bad_argument);
    fprintf(is_error ? stderr : stdout, "Usage: gpushim %s %s\n%s.\n", name, command->arguments,
            command->purpose);
    if (is_error)
        return EXIT_USAGE;
    printf("\nFor example:\n  gpushim %s %s\n", name, command->example);
    print_details(name);
    fputs(WHERE_LOGS_ARE, stdout);
    return 0;
}

static void print_help(FILE *out)
{
    fputs("Usage: gpushim COMMAND | --help | --version\n"
          "\n"
          "Keeps an unmodified CUDA job within its GPU memory. For example:\n"
          "\n"
          "    gpushim run -- python train.py\n"
          "    gpushim explain\n"
          "    gpushim run --limit 6G -- python train.py\n"
          "    GPUSHIM_LIMIT=6G LD_PRELOAD=/path/to/libgpushim.so python train.py\n"
          "\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < GS_COUNT(commands); i++)
        fprintf(out, "  %s %s\n      %s\n", commands[i].name, commands[i].arguments,
                commands[i].purpose);
    fputs("\nSettings (GPUSHIM_LIMIT=6G is also `--limit 6G`, and `limit = 6G` in a file):\n", out);
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        print_row(out, gs_setting_variable(id).text, flag_at(id).meaning, flag_at(id).fallback);
    fputs(WHERE_LOGS_ARE "\nSee also `gpushim COMMAND --help`.\n", out);
}

static int run(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    const struct command *command = command_named(word);
    if (command)
        return command->run(argc - 1, argv + 1);
    if (strcmp(word, "--version") == 0) {
        puts("gpushim " GPUSHIM_VERSION);
        return 0;
    }
    if (*word && !asks_for_help(word))
        fprintf(stderr, "gpushim: unknown command \"%s\"\n", word);
    print_help(asks_for_help(word) ? stdout : stderr);
    return asks_for_help(word) ? 0 : EXIT_USAGE;
}

int main(int argc, char **argv)
{
    int status = run(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    perror("gpushim: cannot write the output");
    return status ? status : 1;
}
