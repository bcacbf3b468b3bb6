/* What a Pod's status and events say has gone wrong, as phrases that follow "the Pod". */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

enum trouble {
    TROUBLE_NONE,
    /* It may pass, as when another Pod makes room. */
    TROUBLE_FOR_NOW,
    /* Its image has no such program. */
    TROUBLE_NO_PROGRAM,
    TROUBLE_FOR_GOOD,
};

bool status_is_running(const json_t *pod);
/* Why it has ended or is ending. False if it does not say so. */
bool status_explain_end(const json_t *pod, struct buffer *phrase);
/* Why it does not start. */
enum trouble status_find_trouble(const json_t *pod, struct buffer *phrase);
/* The same from the events of the Pod or, while there is none, of its Job. */
enum trouble status_find_warning(const json_t *events, struct buffer *phrase);
