#include "executors/places/environment.h"

#include "executors/gateway/target.h"
#include "executors/model/options.h"
#include "executors/model/secrets.h"
#include "executors/places/place.h"
#include "support/text.h"

#include <unistd.h>

/* docs/reference/options.md prints these three lists. */
static const char everywhere[] =
    "LANG LANGUAGE TZ "
    "OMP_NUM_THREADS OMP_THREAD_LIMIT OPENBLAS_NUM_THREADS MKL_NUM_THREADS BLIS_NUM_THREADS "
    "NUMEXPR_NUM_THREADS NUMEXPR_MAX_THREADS NUMBA_NUM_THREADS POLARS_MAX_THREADS "
    "RAYON_NUM_THREADS JULIA_NUM_THREADS LOKY_MAX_CPU_COUNT TOKENIZERS_PARALLELISM "
    "OPENBLAS_CORETYPE MKL_CBWR MKL_ENABLE_INSTRUCTIONS NPY_DISABLE_CPU_FEATURES "
    "ATEN_CPU_CAPABILITY "
    "PYTHONHASHSEED PYTHONUTF8 PYTHONDONTWRITEBYTECODE "
    "HF_HUB_OFFLINE HF_DATASETS_OFFLINE TRANSFORMERS_OFFLINE HF_HUB_DISABLE_TELEMETRY DO_NOT_TRACK "
    "PIP_TRUSTED_HOST";
static const char on_the_host[] =
    "PATH HOME USER LOGNAME TMPDIR LD_LIBRARY_PATH "
    "XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME "
    "VIRTUAL_ENV PYTHONHOME PYTHONPATH PYTHONUSERBASE PYTHONNOUSERSITE PYENV_ROOT PYENV_VERSION "
    "CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_EXE MAMBA_ROOT_PREFIX ASDF_DIR ASDF_DATA_DIR "
    "PIP_CONFIG_FILE PIP_CACHE_DIR PIP_NO_INDEX UV_CACHE_DIR UV_CONFIG_FILE UV_OFFLINE UV_PROJECT "
    "UV_PROJECT_ENVIRONMENT UV_PYTHON UV_PYTHON_INSTALL_DIR "
    "JUPYTER_PATH JUPYTER_DATA_DIR IPYTHONDIR R_HOME R_LIBS R_LIBS_USER R_LIBS_SITE "
    "JULIA_DEPOT_PATH JULIA_PROJECT JAVA_HOME DOTNET_ROOT DENO_DIR CARGO_HOME RUSTUP_HOME GOPATH "
    "GOROOT CUDA_HOME CUDA_VISIBLE_DEVICES "
    "HF_HOME HF_HUB_CACHE HF_DATASETS_CACHE TRANSFORMERS_CACHE TORCH_HOME KERAS_HOME NLTK_DATA "
    "MPLCONFIGDIR "
    "SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT "
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy";
static const char addresses[] =
    "PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL "
    "UV_EXTRA_INDEX_URL HF_ENDPOINT";

void environment_put(json_t *env, const char *entry)
{
    const char *equals = entry ? strchr(entry, '=') : NULL;
    AUTO_FREE char *name = equals ? strndup(entry, (size_t)(equals - entry)) : NULL;
    if (name)
        json_object_set_new_nocheck(env, name, json_string_nocheck(equals + 1));
}

json_t *environment_of_caller(void)
{
    json_t *env = json_object();
    for (char **entry = environ; entry && *entry; entry++)
        environment_put(env, *entry);
    return env;
}

/* Whether each of the URLs means the same in a container: none is a path or on loopback. */
static bool are_remote(const char *urls)
{
    AUTO_FREE char *copy = strdup(urls);
    for (char *rest = copy, *url; (url = strsep(&rest, " \t\n"));) {
        /* uv takes NAME=URL. */
        const char *equals = strchr(url, '=');
        struct target target;
        if (*url &&
            (!(target_of_url(&target, url) || (equals && target_of_url(&target, equals + 1))) ||
             target_is_loopback(&target)))
            return false;
    }
    return copy;
}

static bool passes(const char *name, const char *value, bool contained, bool inherit)
{
    /* These tie a kernel to the caller's own Jupyter, or to paths that a container lacks. */
    if (text_starts(name, "JPY_") || (contained && text_among(name, "PATH HOME TMPDIR PWD")))
        return false;
    /* A token may stand in for the user's name, or be in the query. */
    if (!inherit && text_among(name, addresses))
        return !strpbrk(value, "@?") && (!contained || are_remote(value));
    return inherit || text_starts(name, "LC_") || text_among(name, everywhere) ||
           (!contained && text_among(name, on_the_host));
}

/* With --allow-host the library goes through it, and its password stays here. */
static bool names_callers_proxy(const char *name, const cellkeep_options *options)
{
    return cellkeep_options_is_set(options, CELLKEEP_OPTION_ALLOW_HOST) &&
           (text_ends(name, "_proxy") || text_ends(name, "_PROXY"));
}

/* Of a variable that tells of a proxy, with any password left out; NULL if nothing is left. */
static json_t *without_proxy_password(const char *name, json_t *value)
{
    const char *text = json_string_value(value);
    /* Java takes it among its options. */
    if (strcasestr(text, ".proxyPassword="))
        return NULL;
    if (!strcasestr(name, "proxy"))
        return json_incref(value);
    if (strcasestr(name, "proxy_pass") || strcasestr(name, "proxypass"))
        return NULL;
    return proxy_without_credentials(text);
}

json_t *proxy_without_credentials(const char *url)
{
    /* Tools differ on what a password may hold, so all up to the last @ goes. */
    const char *at = strrchr(url, '@'), *scheme_end = strstr(url, "://");
    int kept = at && scheme_end && scheme_end < at ? (int)(scheme_end + strlen("://") - url) : 0;
    AUTO_FREE char *bare = text_format("%.*s%s", kept, url, at ? at + 1 : url);
    return json_string_nocheck(bare);
}

/* What passes without being named, as the caller has it. */
static json_t *passed_unnamed(const cellkeep_options *options)
{
    bool contained = !place_would_have_our_programs(options);
    bool inherit = cellkeep_options_flag(options, CELLKEEP_OPTION_INHERIT_ENV);
    json_auto_t *whole = environment_of_caller(), *named = variables_named(options);
    json_t *env = json_object(), *value;
    const char *name;
    json_object_foreach(whole, name, value)
        if (passes(name, json_string_value(value), contained, inherit) &&
            !names_callers_proxy(name, options) && !json_object_get(named, name))
            json_object_set_nocheck(env, name, value);
    return env;
}

json_t *environment_for_own_program(void)
{
    return passed_unnamed(NULL);
}

json_t *environment_for_code(const cellkeep_options *options)
{
    json_auto_t *unnamed = passed_unnamed(options);
    json_t *env = json_object(), *value;
    const char *name;
    json_object_foreach(unnamed, name, value)
        json_object_set_new_nocheck(env, name, without_proxy_password(name, value));
    json_auto_t *named = variables_named(options);
    json_object_foreach(named, name, value)
        json_object_set_nocheck(env, name, value);
    return env;
}

void environment_tell_withheld(const cellkeep_options *options, struct buffer *out)
{
    json_auto_t *unnamed = passed_unnamed(options);
    json_t *value;
    const char *name;
    json_object_foreach(unnamed, name, value) {
        json_auto_t *passed = without_proxy_password(name, value);
        if (!json_equal(passed, value))
            buffer_printf(out, "%s%s", out->size ? ", " : "The proxy's password in ", name);
    }
    if (out->size)
        buffer_add(out, " is kept from code; --secret NAME passes a variable whole");
}

json_t *place_variables_for_spec(const struct place *place)
{
    json_t *variables =
        place_traits(place)->has_our_programs ? environment_of_caller() : json_object();
    json_auto_t *passed = place_environment(place);
    json_object_update(variables, passed);
    return variables;
}
