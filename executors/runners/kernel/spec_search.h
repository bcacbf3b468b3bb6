/* Finding a kernelspec in a place whose programs are not ours. */
#pragma once

#include "executors/runners/runner.h"

struct spec_search {
    struct job job;
    struct buffer output;
};

void spec_search_begin(struct spec_search *search, const struct runner *runner);
/* Once the job is no longer running. */
json_t *spec_search_result(struct spec_search *search, const struct runner *runner,
                           cellkeep_error **error);
void spec_search_end(struct spec_search *search, struct place *place);
