/* gpushim enable and disable: they find the environment's Python, and hand it
 * tools/python/enable.py. */
#include "commands.h"
#include "launch.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

static char enable_source[] =
#include "enable_py.h"
    ;
static char restart_source[] =
#include "restart_py.h"
    ;

/* That beside this command. uv tool and pipx give the command an environment that nobody works in.
 */
static char *default_python(struct gs_text *path)
{
    char command[PATH_MAX];
    const char *folder = realpath("/proc/self/exe", command) ? dirname(command) : NULL;
    bool is_in_environment = folder &&
                             (access(FORMAT("%s/../pyvenv.cfg", folder), F_OK) == 0 ||
                              access(FORMAT("%s/../conda-meta", folder), F_OK) == 0) &&
                             access(FORMAT("%s/../uv-receipt.toml", folder), F_OK) != 0 &&
                             access(FORMAT("%s/../pipx_metadata.json", folder), F_OK) != 0;
    return is_in_environment ? format_into(path, "%s/python3", folder) : "python3";
}

int command_enable(int argc, char **argv)
{
    if (argc > 2 || (argc == 2 && *argv[1] == '-'))
        return usage_of(argv[0], argv[argc - 1]);
    struct gs_text path = GS_TEXT(PATH_MAX);
    char *python = argc == 2 ? argv[1] : default_python(&path);
    /* Without the working folder, where a file such as site.py could stand in for Python's own. */
    char *words[] = {python,
                     "-c",
                     "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv.pop(1))",
                     enable_source,
                     argv[0],
                     NULL,
                     restart_source,
                     NULL};
    if (strcmp(argv[0], "enable") == 0) {
        preload_library();
        words[5] = (char *)find_library();
    }
    exec_program(words);
}

int command_disable(int argc, char **argv)
{
    return command_enable(argc, argv);
}
