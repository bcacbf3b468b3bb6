#include "executors/places/environment.h"

#include "executors/model/options.h"
#include "executors/places/place.h"
#include "support/text.h"

#include <unistd.h>

static const char everywhere[] = "LANG LANGUAGE TZ";
static const char on_the_host[] =
    "PATH HOME USER LOGNAME TMPDIR LD_LIBRARY_PATH "
    "XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME "
    "VIRTUAL_ENV PYTHONHOME PYTHONPATH PYTHONUSERBASE PYTHONNOUSERSITE PYENV_ROOT PYENV_VERSION "
    "CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_EXE MAMBA_ROOT_PREFIX ASDF_DIR ASDF_DATA_DIR "
    "JUPYTER_PATH JUPYTER_DATA_DIR IPYTHONDIR R_HOME R_LIBS R_LIBS_USER R_LIBS_SITE "
    "JULIA_DEPOT_PATH JULIA_PROJECT JAVA_HOME CUDA_HOME CUDA_VISIBLE_DEVICES "
    "SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT "
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy";

void environment_put(json_t *env, const char *entry)
{
    const char *equals = entry ? strchr(entry, '=') : NULL;
    AUTO_FREE char *name = equals ? strndup(entry, (size_t)(equals - entry)) : NULL;
    if (name)
        json_object_set_new_nocheck(env, name, json_string_nocheck(equals + 1));
}

static bool passes(const char *name, bool contained, bool inherit)
{
    /* These tie a kernel to the caller's own Jupyter, or to paths that a container lacks. */
    if (text_starts(name, "JPY_") || (contained && text_among(name, "PATH HOME TMPDIR PWD")))
        return false;
    return inherit || text_starts(name, "LC_") || text_among(name, everywhere) ||
           (!contained && text_among(name, on_the_host));
}

json_t *environment_for_code(const cellkeep_options *options)
{
    bool contained = !place_would_have_our_programs(options);
    bool inherit = cellkeep_options_flag(options, CELLKEEP_OPTION_INHERIT_ENV);
    json_t *env = json_object();
    for (char **entry = environ; entry && *entry; entry++) {
        AUTO_FREE char *name = strndup(*entry, strcspn(*entry, "="));
        if (name && passes(name, contained, inherit))
            environment_put(env, *entry);
    }
    const json_t *asked = options_list(options, CELLKEEP_OPTION_ENV);
    for (size_t i = 0; i < json_array_size(asked); i++) {
        const char *entry = json_string_value(json_array_get(asked, i));
        if (strchr(entry, '='))
            environment_put(env, entry);
        else if (getenv(entry))
            json_object_set_new(env, entry, json_string_nocheck(getenv(entry)));
    }
    return env;
}
