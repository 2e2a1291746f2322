#include "release.h"

const struct dnn_release dnn_release = {
    .major = 8,
    .version = 8907,
    .cudart_version = 12020,
    .max_device_version = 900,
};
