#include "executors/gateway/index.h"

#include "executors/gateway/index_files.h"
#include "executors/gateway/usual_index.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <sys/stat.h>

#define SPACE " \t\r\n"

/* For each tool and setting, the first is the one that is set in the place. */
static const struct variable {
    const char *name, *key;
} pip_variables[] =
    {
        {"PIP_INDEX_URL", "index-url"},
        {"PIP_EXTRA_INDEX_URL", "extra-index-url"},
        {"PIP_FIND_LINKS", "find-links"},
        {"PIP_TRUSTED_HOST", "trusted-host"},
        {NULL},
},
  uv_variables[] = {
      {"UV_DEFAULT_INDEX", "index-url"},
      {"UV_INDEX_URL", "index-url"},
      {"UV_INDEX", "extra-index-url"},
      {"UV_EXTRA_INDEX_URL", "extra-index-url"},
      {"UV_FIND_LINKS", "find-links"},
      {"UV_INSECURE_HOST", "trusted-host"},
      {NULL},
};

static const char *look_up(const json_t *given, const char *name)
{
    const char *value = json_text_or(given, name, "");
    return *value ? value : path_from_env(name);
}

static bool is_file(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

struct files {
    struct index *index;
    const char *work_dir;
    /* Of those that have been read. */
    json_t *texts;
};

static bool is_inside(const char *path, const char *folder)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *prefix = text_format("%s/", text_equals(folder, "/") ? "" : folder);
    return !real || !prefix || text_starts(real, prefix);
}

/* Appends the text of a file, if there is one. It takes over `path`, which may be NULL. */
static cellkeep_status add_text(struct files *files, char *path, cellkeep_error **error)
{
    AUTO_FREE char *own = path;
    AUTO_BUFFER content = BUFFER(MIB);
    if (!is_file(path))
        return CELLKEEP_OK;
    if (is_inside(path, files->work_dir)) {
        free(files->index->ignored_file);
        files->index->ignored_file = TAKE(own);
        return CELLKEEP_OK;
    }
    if (!file_read(path, &content))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot read %s", path);
    const char *text = buffer_text(&content);
    if (strlen(text) < content.size)
        return fail(error, CELLKEEP_INVALID, "%s is UTF-16, or not text; save it as UTF-8", path);
    for (size_t i = 0; i < content.size; i++)
        if (text[i] == '\r')
            content.data[i] = '\n';
    text += text_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    return json_add_raw(files->texts, "%s", text) ? CELLKEEP_OK : fail_memory(error);
}

static cellkeep_status add_system_texts(struct files *files, const char *name,
                                        cellkeep_error **error)
{
    const char *given = path_from_env("XDG_CONFIG_DIRS");
    AUTO_FREE char *folders = strdup(given ? given : "/etc/xdg");
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
        TRY(add_text(files, text_format("%s/%s", folder, name), error));
    return CELLKEEP_OK;
}

/* In pip's order, in which the last wins. */
static cellkeep_status add_pip_texts(struct files *files, cellkeep_error **error)
{
    const char *named = path_from_env("PIP_CONFIG_FILE"), *home = path_from_env("HOME");
    if (text_equals(named, "/dev/null"))
        return CELLKEEP_OK;
    TRY(add_system_texts(files, "pip/pip.conf", error));
    TRY(add_text(files, strdup("/etc/pip.conf"), error));
    if (!is_file(named)) {
        TRY(add_text(files, home ? text_format("%s/.pip/pip.conf", home) : NULL, error));
        TRY(add_text(files, path_under_home("XDG_CONFIG_HOME", ".config", "pip/pip.conf"), error));
    }
    const char *prefix = path_from_env("VIRTUAL_ENV");
    prefix = prefix ? prefix : path_from_env("CONDA_PREFIX");
    TRY(add_text(files, prefix ? text_format("%s/pip.conf", prefix) : NULL, error));
    return add_text(files, named ? strdup(named) : NULL, error);
}

static void override(json_t *settings, const json_t *given, struct variable variable)
{
    const char *value = look_up(given, variable.name);
    if (value)
        json_object_set_new(settings, variable.key, json_string_nocheck(value));
}

static cellkeep_status read_pip(struct index *index, const json_t *given, const char *work_dir,
                                cellkeep_error **error)
{
    static const char *const sections[] = {"global", "install"};
    json_t *settings = index->pip;
    json_auto_t *texts = json_array();
    TRY(add_pip_texts(&(struct files){index, work_dir, texts}, error));
    for (size_t section = 0; section < COUNT(sections); section++)
        for (size_t i = 0; i < json_array_size(texts); i++)
            pip_conf_read(settings, json_string_value(json_array_get(texts, i)), sections[section]);
    for (const struct variable *variable = pip_variables; variable->name; variable++)
        override(settings, given, *variable);
    override(settings, NULL, (struct variable){"PIP_PROXY", "proxy"});
    return CELLKEEP_OK;
}

/* In uv's order, in which the first wins and lists are joined. */
static cellkeep_status add_uv_texts(struct files *files, cellkeep_error **error)
{
    const char *named = path_from_env("UV_CONFIG_FILE"), *none = path_from_env("UV_NO_CONFIG");
    if (named)
        return add_text(files, strdup(named), error);
    if (none && !text_among(none, "0 false no off"))
        return CELLKEEP_OK;
    TRY(add_text(files, path_under_home("XDG_CONFIG_HOME", ".config", "uv/uv.toml"), error));
    size_t own = json_array_size(files->texts);
    TRY(add_system_texts(files, "uv/uv.toml", error));
    return add_text(files, json_array_size(files->texts) == own ? strdup("/etc/uv/uv.toml") : NULL,
                    error);
}

static cellkeep_status read_uv(struct index *index, const json_t *given, const char *work_dir,
                               cellkeep_error **error)
{
    json_t *settings = index->uv;
    for (const struct variable *variable = uv_variables; variable->name; variable++) {
        const char *value = look_up(given, variable->name);
        AUTO_FREE char *items = value ? strdup(value) : NULL;
        if (text_equals(variable->key, "index-url") && json_object_get(settings, variable->key))
            continue;
        for (char *rest = items, *item; (item = strsep(&rest, SPACE ","));) {
            /* An index may be given as NAME=URL. */
            size_t name_size = strcspn(item, "=:/");
            item += item[name_size] == '=' ? name_size + 1 : 0;
            index_settings_append(settings, variable->key, item, strlen(item));
        }
    }
    json_auto_t *texts = json_array();
    TRY(add_uv_texts(&(struct files){index, work_dir, texts}, error));
    for (size_t i = 0; i < json_array_size(texts); i++)
        uv_toml_read(settings, json_string_value(json_array_get(texts, i)));
    return CELLKEEP_OK;
}

static bool has_index(const json_t *settings)
{
    return json_object_get(settings, "index-url") || json_object_get(settings, "extra-index-url");
}

cellkeep_status index_read(struct index *index, const json_t *given, const char *work_dir,
                           cellkeep_error **error)
{
    *index = (struct index){json_object(), json_object()};
    if (!index->pip || !index->uv)
        return fail_memory(error);
    TRY(read_pip(index, given, work_dir, error));
    TRY(read_uv(index, given, work_dir, error));
    /* Most people have configured one of the two, and code may use either. */
    if (!has_index(index->uv))
        json_object_update_missing(index->uv, index->pip);
    else if (!has_index(index->pip))
        json_object_update_missing(index->pip, index->uv);
    return CELLKEEP_OK;
}

void index_free(struct index *index)
{
    json_decref(TAKE(index->pip));
    json_decref(TAKE(index->uv));
    free(TAKE(index->ignored_file));
}

static cellkeep_status allow_urls(struct rules *rules, const char *key, const char *urls,
                                  cellkeep_error **error)
{
    AUTO_FREE char *copy = strdup(urls);
    for (char *rest = copy, *url; (url = strsep(&rest, SPACE));) {
        struct target target;
        if (!strstr(url, "://") || text_starts(url, "file:"))
            continue;
        /* It may hold a password, so it is not told. */
        if (!target_of_url(&target, url))
            return fail(error, CELLKEEP_INVALID,
                        "--allow-host " PYPI ": the %s that pip or uv has is not a valid http or "
                        "https URL; pip takes no quotes around one",
                        key);
        TRY(rules_trust(rules, &target, error));
        /* It alone is known to keep its files on another host. */
        if (text_equals(target.host, USUAL_INDEX))
            TRY(rules_trust(rules, &(struct target){USUAL_FILE_HOST, 443}, error));
    }
    return copy ? CELLKEEP_OK : fail_memory(error);
}

static cellkeep_status allow_tool(const json_t *settings, struct rules *rules,
                                  cellkeep_error **error)
{
    static const char *const lists[] = {"extra-index-url", "find-links", "explicit"};
    TRY(allow_urls(rules, "index-url",
                   json_text_or(settings, "index-url", *USUAL_INDEX ? "https://" USUAL_INDEX : ""),
                   error));
    for (size_t i = 0; i < COUNT(lists); i++)
        TRY(allow_urls(rules, lists[i], json_text_or(settings, lists[i], ""), error));
    return CELLKEEP_OK;
}

cellkeep_status index_allow(const struct index *index, struct rules *rules, cellkeep_error **error)
{
    if (!*USUAL_INDEX && !has_index(index->pip))
        return fail(error, CELLKEEP_UNAVAILABLE,
                    "this cellkeep was built without pip, and does not know its usual index; "
                    "--allow-host " PYPI " needs PIP_INDEX_URL");
    TRY(allow_tool(index->pip, rules, error));
    return allow_tool(index->uv, rules, error);
}

static bool is_given(const json_t *given, const char *text)
{
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)given, name, value)
        if (strstr(json_string_value(value), text))
            return true;
    return false;
}

/* A token may stand in for the user's name, or be in the query. False if there was either. */
static bool add_without_credentials(struct buffer *value, const char *url)
{
    const char *authority = strstr(url, "://") + strlen("://");
    const char *at = memrchr(authority, '@', strcspn(authority, "/?#"));
    const char *host = at ? at + 1 : authority;
    buffer_append(value, url, (size_t)(authority - url));
    buffer_append(value, host, strcspn(host, "?"));
    return !at && !strchr(host, '?');
}

/* A path of the caller's means nothing in the place. */
static bool add_items(struct buffer *value, const char *items, struct variable variable,
                      const json_t *given)
{
    bool is_whole = true, are_urls = !text_equals(variable.key, "trusted-host");
    AUTO_FREE char *copy = strdup(items);
    for (char *rest = copy, *item; (item = strsep(&rest, SPACE));) {
        bool stays = *item && (!are_urls || is_given(given, item));
        if (!stays && !target_of_url(&(struct target){0}, item))
            continue;
        if (value->size)
            buffer_add(value, text_equals(variable.name, "UV_FIND_LINKS") ? "," : " ");
        if (stays)
            buffer_add(value, item);
        else
            is_whole &= add_without_credentials(value, item);
    }
    return is_whole;
}

static bool add_tools_variables(const json_t *settings, const struct variable *list,
                                const json_t *given, json_t *variables)
{
    bool is_whole = true;
    for (const struct variable *variable = list; variable->name; variable++) {
        AUTO_BUFFER value = BUFFER(MIB);
        is_whole &= add_items(&value, json_text_or(settings, variable->key, ""), *variable, given);
        bool is_older_name = variable > list && text_equals(variable->key, variable[-1].key);
        if (value.size && is_older_name)
            json_add_raw(variables, "%s", variable->name);
        else if (value.size)
            json_add_raw(variables, "%s=%s", variable->name, value.data);
    }
    return is_whole;
}

bool index_add_variables(const struct index *index, const json_t *given, json_t *variables)
{
    bool is_whole = add_tools_variables(index->pip, pip_variables, given, variables);
    return add_tools_variables(index->uv, uv_variables, given, variables) && is_whole;
}
