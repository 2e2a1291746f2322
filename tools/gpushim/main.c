/* The gpushim command. */
#include "base/text.h"
#include "commands.h"
#include "gpushim.h"
#include "help.h"

#include <stdio.h>
#include <string.h>

#define ROW(name, arguments, purpose) {#name, arguments, purpose, command_##name},
static const struct command {
    const char *name, *arguments, *purpose;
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
    if (!is_error)
        help_details(name, stdout);
    return is_error ? EXIT_USAGE : 0;
}

static void print_help(FILE *out)
{
    help_introduction(out);
    for (size_t i = 0; i < GS_COUNT(commands); i++)
        fprintf(out, "  %s %s\n      %s\n", commands[i].name, commands[i].arguments,
                commands[i].purpose);
    help_settings(out);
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
