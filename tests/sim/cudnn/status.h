/* Inside the library every status has cuDNN 9's number. It is translated on the way out. */
#ifndef GPUSIM_CUDNN_STATUS_H
#define GPUSIM_CUDNN_STATUS_H

#include "client/trace.h"

#include <cudnn.h>

#define DNN_TRY(expression)                                                                        \
    do {                                                                                           \
        cudnnStatus_t tried = (expression);                                                        \
        if (tried != CUDNN_STATUS_SUCCESS)                                                         \
            return tried;                                                                          \
    } while (0)

cudnnStatus_t dnn_translate(cudnnStatus_t status);

/* Ends an API call: traces it, keeps a failure's message, and translates the status. */
cudnnStatus_t dnn_finish(const struct client_trace *trace, cudnnStatus_t status);

/* The same, for a call that is not traced. */
cudnnStatus_t dnn_answer(const char *call, cudnnStatus_t status);

/* This thread's latest failure. */
char *dnn_last_error(void);

#endif
