#include "help.h"

#include "flags.h"

#include <string.h>

static void print_row(FILE *out, const char *name, const char *meaning, const char *fallback)
{
    fprintf(out, "  %-23s %s", name, meaning);
    fprintf(out, *fallback ? " [%s]\n" : "%s\n", fallback);
}

void help_introduction(FILE *out)
{
    fputs("Usage: gpushim COMMAND | --help | --version\n"
          "\n"
          "Keeps an unmodified CUDA job within its GPU memory. For example:\n"
          "\n"
          "    gpushim run -- python train.py\n"
          "    gpushim run --limit 6G -- python train.py\n"
          "    GPUSHIM_LIMIT=6G LD_PRELOAD=/path/to/libgpushim.so python train.py\n"
          "\n"
          "Commands:\n",
          out);
}

void help_settings(FILE *out)
{
    fputs("\nSettings (GPUSHIM_LIMIT=6G is also `--limit 6G`, and `limit = 6G` in a file):\n", out);
    for (int id = 0; id < GS_SETTING_COUNT; id++) {
        const struct gs_setting *setting = &gs_setting_table[id];
        print_row(out, gs_setting_variable(id).text, setting->meaning, setting->fallback);
    }
    fputs("\nSee also `gpushim COMMAND --help` and `man gpushim`.\n", out);
}

static void print_flags(FILE *out)
{
    fputs("\nFlags, which beat the GPUSHIM_* variables, which beat the config files:\n", out);
    struct flag flag;
    for (size_t i = 0; flag_at(i, &flag); i++) {
        struct gs_text name = GS_TEXT(48);
        gs_text_add(&name, "%s %s", flag.name.text, flag.placeholder);
        print_row(out, name.data, flag.meaning, flag.fallback);
    }
}

void help_details(const char *command, FILE *out)
{
    if (strcmp(command, "run") == 0) {
        print_flags(out);
        fputs(
            "\nExamples:\n"
            "  gpushim run -- python train.py\n"
            "  gpushim run --limit 50% -- torchrun --nproc-per-node 2 train.py\n"
            "  gpushim run --limit 6G --group sweep -- python trial.py\n"
            "  gpushim run --gpus 1 --wait 2h -- python train.py\n"
            "  gpushim run --need 10G --wait 30m --spill 1G -- ./solver\n"
            "  gpushim run --mode observe --log stderr -- ./solver\n"
            "\nThe exit status is the command's own, or 125 if gpushim failed or --gpus got none,\n"
            "126 if the command could not be run, and 127 if it was not found.\n",
            out);
    } else if (strcmp(command, "selftest") == 0) {
        fputs("\nIt uses the first visible card, and under 256 MiB of it beside a context. A "
              "FOLDER is\n"
              "a Python environment, a toolkit, or any folder that holds cuFFT or cuDNN.\n"
              "\nThe exit status is 0 if no check failed, 1 if one did, and 3 if none could run.\n",
              out);
    } else if (strcmp(command, "config") == 0) {
        fputs("\nIt takes the flags of `gpushim run`, and exits 2 if a setting is bad.\n"
              "\nExamples:\n"
              "  gpushim config\n"
              "  gpushim config --config job.conf --limit 6G\n",
              out);
    }
}
