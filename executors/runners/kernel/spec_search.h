/* Finding a kernelspec inside a container, whose files the host cannot see. */
#pragma once

#include "executors/places/place.h"

struct spec_search {
    struct job job;
    struct buffer output;
};

void spec_search_begin(struct spec_search *search, struct place *place);
/* Once the job is no longer running. */
json_t *spec_search_result(struct spec_search *search, const struct place *place,
                           cellkeep_error **error);
void spec_search_end(struct spec_search *search, struct place *place);
