#include "release.h"

const struct dnn_release dnn_release = {
    .major = 9,
    .version = 91002,
    .cudart_version = 12090,
    .max_device_version = 1200,
};
