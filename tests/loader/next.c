#include "loader.h"

const char *whose(void)
{
    return "next";
}
