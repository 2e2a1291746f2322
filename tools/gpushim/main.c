/* The gpushim command. */
#include "gpushim.h"
#include "settings/table.h"

#include <stdio.h>
#include <string.h>

#define EXIT_USAGE 2

static void print_help(FILE *out)
{
    fputs("Usage: gpushim --help | --version\n"
          "\n"
          "To protect a job, preload the library and set what you need:\n"
          "\n"
          "    GPUSHIM_LIMIT=6G LD_PRELOAD=/path/to/libgpushim.so python train.py\n"
          "\n"
          "Settings:\n",
          out);
    for (int id = 0; id < GS_SETTING_COUNT; id++) {
        const struct gs_setting *setting = &gs_setting_table[id];
        if (!setting->available)
            continue;
        fprintf(out, "  %-23s %s", gs_setting_variable(id).text, setting->meaning);
        fprintf(out, *setting->fallback ? " [%s]\n" : "%s\n", setting->fallback);
    }
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    if (strcmp(word, "--version") == 0) {
        puts("gpushim " GPUSHIM_VERSION);
    } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_help(stdout);
    } else {
        if (*word)
            fprintf(stderr, "gpushim: unknown command \"%s\"\n", word);
        print_help(stderr);
        return EXIT_USAGE;
    }
    return fflush(stdout) != 0;
}
