#include "release.h"

const struct dnn_release dnn_release = {.major = 7, .version = 7605, .cudart_version = 10020};
