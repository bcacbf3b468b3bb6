#include "executors/places/container/docker/proxies.h"

#include "executors/gateway/target.h"
#include "executors/places/environment.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <strings.h>

static const struct proxy {
    /* In config.json. */
    const char *key;
    const char *variables[2];
    bool is_url;
    /* ALL_PROXY is mostly SOCKS, at which a build's pip would stop. */
    bool is_inherited;
} proxies[] = {
    {"httpProxy", {"HTTP_PROXY", "http_proxy"}, .is_url = true, .is_inherited = true},
    {"httpsProxy", {"HTTPS_PROXY", "https_proxy"}, .is_url = true, .is_inherited = true},
    {"noProxy", {"NO_PROXY", "no_proxy"}, .is_inherited = true},
    {"ftpProxy", {"FTP_PROXY", "ftp_proxy"}, .is_url = true},
    {"allProxy", {"ALL_PROXY", "all_proxy"}, .is_url = true},
};

static bool is_on_loopback(const struct libcurl *curl, const char *proxy)
{
    CURLU *url = curl->url();
    char *host = NULL;
    if (url &&
        !curl->url_set(url, CURLUPART_URL, proxy, CURLU_DEFAULT_SCHEME | CURLU_NON_SUPPORT_SCHEME))
        curl->url_get(url, CURLUPART_HOST, &host, 0);
    struct target target;
    bool is_loopback =
        host && target_parse(&target, host, strlen(host)) && target_is_loopback(&target);
    curl->free(host);
    curl->url_cleanup(url);
    return is_loopback;
}

static bool is_set(const json_t *variables, const struct proxy *proxy)
{
    return json_object_get(variables, proxy->variables[0]) ||
           json_object_get(variables, proxy->variables[1]);
}

/* The docker command reads its keys in any letter case. */
static const json_t *setting(json_t *settings, const char *wanted)
{
    const char *key;
    json_t *value;
    json_object_foreach(settings, key, value)
        if (strcasecmp(key, wanted) == 0 && !json_is_null(value))
            return value;
    return NULL;
}

/* A URL may hold a password, so it is never told. */
static cellkeep_status add_configured(json_t *variables, const struct engine *engine,
                                      bool reaches_loopback, bool is_for_code,
                                      cellkeep_error **error)
{
    json_auto_t *config = docker_config_read("config.json", error);
    if (!config)
        return CELLKEEP_UNAVAILABLE;
    const json_t *by_engine = setting(config, "proxies");
    json_t *settings = json_object_get(by_engine, engine->endpoint.name);
    if (!settings)
        settings = json_object_get(by_engine, "default");
    for (const struct proxy *proxy = proxies; proxy < proxies + COUNT(proxies); proxy++) {
        const json_t *value = setting(settings, proxy->key);
        if (value && !json_is_text(value))
            return fail(error, CELLKEEP_UNAVAILABLE, "%s in Docker's config.json must be a string",
                        proxy->key);
        const char *text = json_string_value(value);
        if (!text || !*text || is_set(variables, proxy))
            continue;
        if (proxy->is_url && !reaches_loopback && is_on_loopback(engine->curl, text)) {
            audience_tell(&engine->audience,
                          "Leaving out %s of Docker's config.json: a container cannot reach this "
                          "machine's loopback address",
                          proxy->key);
            continue;
        }
        bool withholds = is_for_code && proxy->is_url && strchr(text, '@');
        if (withholds)
            audience_tell(&engine->audience,
                          "The password in %s of Docker's config.json is kept from code; "
                          "--secret %s=URL passes one",
                          proxy->key, proxy->variables[0]);
        for (size_t i = 0; i < COUNT(proxy->variables); i++)
            json_object_set_new(variables, proxy->variables[i],
                                withholds ? proxy_without_credentials(text) : json_string(text));
    }
    return CELLKEEP_OK;
}

cellkeep_status proxies_add_configured(json_t *variables, const struct engine *engine,
                                       bool reaches_loopback, cellkeep_error **error)
{
    return add_configured(variables, engine, reaches_loopback, true, error);
}

static void inherit(json_t *variables, const struct engine *engine, const struct proxy *proxy)
{
    for (size_t i = 0; i < COUNT(proxy->variables); i++) {
        const char *name = proxy->variables[i], *text = path_from_env(name);
        if (text && proxy->is_url && is_on_loopback(engine->curl, text))
            audience_tell(&engine->audience,
                          "Leaving out %s: a build cannot reach this machine's loopback address; "
                          "name another proxy under \"proxies\" in Docker's config.json",
                          name);
        else if (text)
            json_object_set_new(variables, name, json_string(text));
    }
}

cellkeep_status proxies_add_for_build(json_t *variables, const struct engine *engine,
                                      cellkeep_error **error)
{
    TRY(add_configured(variables, engine, false, false, error));
    for (const struct proxy *proxy = proxies; proxy < proxies + COUNT(proxies); proxy++)
        if (proxy->is_inherited && !is_set(variables, proxy))
            inherit(variables, engine, proxy);
    return CELLKEEP_OK;
}
