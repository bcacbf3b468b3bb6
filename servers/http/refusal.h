/* Why a request is not served. */
#pragma once

#include "support/error.h"

struct refusal {
    /* HTTP's; 0 while there is no refusal. */
    unsigned status;
    /* A fixed word, for the log and the figures. */
    const char *reason;
    /* For the client alone. */
    char message[1024];
};

/* Returns false, so that one statement refuses. */
PRINTF(4)
bool refuse(struct refusal *refusal, unsigned status, const char *reason, const char *format, ...);
