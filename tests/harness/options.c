#include "tests/harness/options.h"

static void release_options(void *options)
{
    cellkeep_options_free(options);
}

cellkeep_options *new_options(const char *const *settings)
{
    cellkeep_options *options = keep(cellkeep_options_new(), release_options);
    apply_settings(options, settings);
    return options;
}

void apply_settings(cellkeep_options *options, const char *const *settings)
{
    cellkeep_error **error = new_error();
    for (; settings && *settings; settings++)
        REQUIRE(apply_setting(options, *settings, error) == CELLKEEP_OK, "%s",
                cellkeep_error_message(*error));
}

cellkeep_status apply_setting(cellkeep_options *options, const char *setting,
                              cellkeep_error **error)
{
    char *value = keep(strdup(setting), free), *name = strsep(&value, "=");
    return cellkeep_options_parse(options, name, value, error);
}
