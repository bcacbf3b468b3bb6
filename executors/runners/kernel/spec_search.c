#include "executors/runners/kernel/spec_search.h"

#include "kernel_client/kernelspec.h"
#include "support/text.h"

/* Prints the folder on one line, then kernel.json. It looks where kernelspec_folders would. The
 * kernel's name and the Python are arguments, never code. */
static const char script[] =
    "IFS=:; name=$(printf %s \"$1\" | tr A-Z a-z); prefix=$2\n"
    "[ -f \"$prefix/bin/python\" ] || { prefix=$(command -v \"$2\"); prefix=${prefix%/*/*}; }\n"
    "env=$prefix/share/jupyter; first=\n"
    "case $prefix in '' | /usr | /usr/local) env=; esac\n"
    "[ -f \"$prefix/pyvenv.cfg\" ] || [ \"${CONDA_DEFAULT_ENV-base}\" != base ] &&\n"
    "  [ -O \"$prefix\" ] && first=$env\n"
    "case $(printf %s \"${JUPYTER_PREFER_ENV_PATH-unset}\" | tr A-Z a-z) in\n"
    "  unset) ;; no | n | false | off | 0 | 0.0) first= ;; *) first=$env\n"
    "esac\n"
    "for base in $JUPYTER_PATH \"$first\" "
    "\"${JUPYTER_DATA_DIR:-${XDG_DATA_HOME:-$HOME/.local/share}/jupyter}\" "
    "\"${PYTHONUSERBASE:-$HOME/.local}/share/jupyter\" \"$env\" /usr/local/share/jupyter "
    "/usr/share/jupyter \"${IPYTHONDIR:-$HOME/.ipython}\"; do\n"
    "  for folder in \"$base\"/kernels/*; do\n"
    "    [ -n \"$base\" ] && [ -f \"$folder/kernel.json\" ] &&\n"
    "      [ \"$(printf %s \"${folder##*/}\" | tr A-Z a-z)\" = \"$name\" ] || continue\n"
    "    printf '%s\\n' \"$folder\"; exec cat \"$folder/kernel.json\"\n"
    "  done\n"
    "done\n";

void spec_search_begin(struct spec_search *search, const struct runner *runner)
{
    search->output = BUFFER(MIB);
    search->job = (struct job){.on_output = job_keep_tail, .owner = &search->output};
    const char *python = cellkeep_options_text(runner->options, CELLKEEP_OPTION_PYTHON);
    json_auto_t *argv = json_pack("[ssssss]", "sh", "-c", script, "sh",
                                  cellkeep_options_text(runner->options, CELLKEEP_OPTION_KERNEL),
                                  python ? python : "python3");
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
