#include "executors/runners/kernel/spec_search.h"

#include "kernel_client/kernelspec.h"
#include "support/text.h"

/* Prints the folder on one line, then kernel.json. The name is an argument, never code. */
static const char script[] =
    "python=$(command -v python3); IFS=:\n"
    "for base in $JUPYTER_PATH \"${python%/*/*}/share/jupyter\" \"$HOME/.local/share/jupyter\" "
    "/usr/local/share/jupyter /usr/share/jupyter; do\n"
    "  [ -f \"$base/kernels/$1/kernel.json\" ] || continue\n"
    "  echo \"$base/kernels/$1\"; exec cat \"$base/kernels/$1/kernel.json\"\n"
    "done\n";

void spec_search_begin(struct spec_search *search, const struct runner *runner)
{
    search->output = BUFFER(MIB);
    search->job = (struct job){.on_output = job_keep_tail, .owner = &search->output};
    json_auto_t *argv = json_pack("[sssss]", "sh", "-c", script, "sh",
                                  cellkeep_options_text(runner->options, CELLKEEP_OPTION_KERNEL));
    place_spawn(runner->place, &search->job, RUN_FOLDER, argv, NULL);
}

json_t *spec_search_result(struct spec_search *search, const struct runner *runner,
                           cellkeep_error **error)
{
    char *newline = search->output.size ? strchr(search->output.data, '\n') : NULL;
    if (!newline) {
        fail(error, CELLKEEP_UNAVAILABLE, "the image %s has no kernel named '%s'",
             place_image(runner->place),
             cellkeep_options_text(runner->options, CELLKEEP_OPTION_KERNEL));
        return NULL;
    }
    *newline = '\0';
    return kernelspec_parse(search->output.data, newline + 1, strlen(newline + 1), error);
}

void spec_search_end(struct spec_search *search, struct place *place)
{
    place_forget(place, &search->job);
    buffer_free(&search->output);
}
