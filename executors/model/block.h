#pragma once

#include "cellkeep.h"

#define LANGUAGE_SIZE 40
#define JUPYTER_ID_SIZE 64

struct cellkeep_block {
    /* Empty for the executor's own. */
    char language[LANGUAGE_SIZE];
    /* Negative where the executor's options decide. */
    double timeout;
    int atomic;
    /* Empty unless it is a Jupyter client's. */
    char jupyter_id[JUPYTER_ID_SIZE];
    /* NULL if it has none. */
    char *comment;
    size_t size;
    char code[];
};

/* Without the comment, which has no bearing on how it runs. */
cellkeep_block *block_copy(const cellkeep_block *block);
/* A tag's first word, in lower case, with aliases resolved. NULL gives an empty name. */
void language_from_tag(char name[LANGUAGE_SIZE], const char *tag);
