#include "executors/model/tools_file.h"

#include "executors/model/env_file.h"
#include "executors/model/options.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/json_scan.h"
#include "support/text.h"

#include <errno.h>

#define MAX_FILE_SIZE (16 * MIB)
#define MAX_WORD_SIZE (128 * KIB)
#define MAX_SERVERS 64

/* Editors allow comments, and a comma after the last member. Spaces keep the lines' numbers. */
static void blank_what_json_lacks(char *at, const char *end)
{
    for (char *comma = NULL; at < end; at++) {
        if (text_starts(at, "//") || text_starts(at, "/*")) {
            const char *closer = at[1] == '/' ? "\n" : "*/";
            const char *found = strstr(at + 2, closer);
            for (const char *stop = found ? found + strlen(closer) : end; at < stop; at++)
                *at = *at == '\n' ? '\n' : ' ';
            at--;
        } else if (!strchr(" \t\r\n", *at)) {
            if (comma && (*at == '}' || *at == ']'))
                *comma = ' ';
            comma = *at == ',' ? at : NULL;
            if (*at == '"')
                at = (char *)json_scan_string_end(at + 1, end);
        }
    }
}

/* `name` is what stood in ${...}. */
static cellkeep_status add_variable(struct buffer *out, char *name, const char *folder,
                                    cellkeep_error **error)
{
    char *fallback = strstr(name, ":-");
    if (fallback)
        *fallback = '\0';
    if (text_starts(name, "input:"))
        return fail(error, CELLKEEP_INVALID,
                    "${%s} asks for a prompt; put a variable there, as in ${TOKEN}", name);
    name += text_starts(name, "env:") ? strlen("env:") : 0;
    const char *value = text_equals(name, "workspaceFolder") ? folder
                        : text_equals(name, "userHome")      ? getenv("HOME")
                                                             : getenv(name);
    if (fallback && (!value || !*value))
        value = fallback + strlen(":-");
    if (!value)
        return fail(error, CELLKEEP_INVALID, "the variable %s is not set", name);
    buffer_add(out, value);
    return CELLKEEP_OK;
}

static cellkeep_status expand(struct buffer *out, const char *text, const char *folder,
                              cellkeep_error **error)
{
    if (text_starts(text, "~/") && path_from_env("HOME")) {
        buffer_add(out, path_from_env("HOME"));
        text++;
    }
    for (const char *start, *end; (start = strstr(text, "${")) && (end = strchr(start, '}'));
         text = end + 1) {
        buffer_append(out, text, (size_t)(start - text));
        AUTO_FREE char *name = strndup(start + 2, (size_t)(end - start - 2));
        TRY(name ? add_variable(out, name, folder, error) : fail_memory(error));
    }
    buffer_add(out, text);
    return CELLKEEP_OK;
}

/* A port or a switch is often written without quotes. */
static json_t *read_word(const json_t *value, const char *key, const char *folder,
                         cellkeep_error **error)
{
    AUTO_BUFFER word = BUFFER(MAX_WORD_SIZE);
    double number;
    if (json_is_boolean(value) || json_to_number(value, &number))
        json_write(&word, value, 0);
    else if (!json_is_text(value) || strlen(json_string_value(value)) < json_string_length(value))
        word.failed = true;
    else if (expand(&word, json_string_value(value), folder, error))
        return NULL;
    if (!word.failed)
        return json_string_nocheck(buffer_text(&word));
    fail(error, CELLKEEP_INVALID, "\"%s\" must hold text, of at most %zu KiB and with no NUL", key,
         MAX_WORD_SIZE / KIB);
    return NULL;
}

/* A member that is absent or null is NULL. */
static cellkeep_status find(const json_t *entry, const char *key, json_type type, json_t **member,
                            cellkeep_error **error)
{
    *member = json_object_get(entry, key);
    if (json_is_null(*member))
        *member = NULL;
    if (*member && json_typeof(*member) != type)
        return fail(error, CELLKEEP_INVALID, "\"%s\" must be %s", key,
                    type == JSON_ARRAY    ? "a list"
                    : type == JSON_OBJECT ? "an object"
                                          : "text");
    return CELLKEEP_OK;
}

static json_t *read_path(const json_t *value, const char *key, const char *folder,
                         cellkeep_error **error)
{
    json_auto_t *given = value ? read_word(value, key, folder, error) : json_string(".");
    if (!given)
        return NULL;
    const char *path = json_string_value(given);
    AUTO_FREE char *whole = *path == '/' ? strdup(path) : text_format("%s/%s", folder, path);
    return json_string_nocheck(whole);
}

static cellkeep_status read_command(const json_t *entry, const char *folder, json_t *server,
                                    cellkeep_error **error)
{
    json_t *argv = json_object_get(server, "argv"), *command, *args, *cwd, *word;
    TRY(find(entry, "command", JSON_STRING, &command, error));
    TRY(find(entry, "args", JSON_ARRAY, &args, error));
    TRY(find(entry, "cwd", JSON_STRING, &cwd, error));
    if (!command)
        return fail(error, CELLKEEP_INVALID, "it has no \"command\"");
    if (json_array_append_new(argv, read_word(command, "command", folder, error)) < 0)
        return CELLKEEP_INVALID;
    size_t index;
    json_array_foreach(args, index, word)
        if (json_array_append_new(argv, read_word(word, "args", folder, error)) < 0)
            return CELLKEEP_INVALID;
    return json_object_set_new(server, "folder", read_path(cwd, "cwd", folder, error)) < 0
               ? CELLKEEP_INVALID
               : CELLKEEP_OK;
}

static cellkeep_status read_environment(const json_t *entry, const char *folder, json_t *server,
                                        cellkeep_error **error)
{
    json_t *given, *value;
    const char *name;
    TRY(find(entry, "envFile", JSON_STRING, &given, error));
    if (given &&
        json_object_set_new(server, "env_file", read_path(given, "envFile", folder, error)) < 0)
        return CELLKEEP_INVALID;
    TRY(find(entry, "env", JSON_OBJECT, &given, error));
    json_object_foreach(given, name, value)
        if (!json_is_null(value) && json_object_set_new(json_object_get(server, "env"), name,
                                                        read_word(value, "env", folder, error)) < 0)
            return CELLKEEP_INVALID;
    return CELLKEEP_OK;
}

/* A tool that the user has switched off for another client must not be offered here. */
static cellkeep_status read_choice_of_tools(const json_t *entry, json_t *server,
                                            cellkeep_error **error)
{
    static const char *const spellings[] = {"includeTools", "enabledTools", "tools"};
    json_t *only = NULL, *disabled, *excluded;
    for (size_t i = 0; !only && i < COUNT(spellings); i++)
        TRY(find(entry, spellings[i], JSON_ARRAY, &only, error));
    if (text_equals(json_string_value(json_array_get(only, 0)), "*"))
        only = NULL;
    TRY(find(entry, "disabledTools", JSON_ARRAY, &disabled, error));
    TRY(find(entry, "excludeTools", JSON_ARRAY, &excluded, error));
    json_object_set(server, "only", only);
    json_array_extend(json_object_get(server, "except"), disabled);
    json_array_extend(json_object_get(server, "except"), excluded);
    return CELLKEEP_OK;
}

static bool is_remote(const json_t *entry)
{
    return !json_object_get(entry, "command") &&
           (json_object_get(entry, "url") || json_object_get(entry, "serverUrl") ||
            json_object_get(entry, "httpUrl"));
}

static void remark_on_unread(const char *name, json_t *entry, json_t *file)
{
    static const char read[] = "command args cwd env envFile disabled enabled includeTools "
                               "enabledTools tools disabledTools excludeTools";
    /* These label a server, or spare it questions that are never asked here. */
    static const char idle[] =
        "type transport transportType name description autoApprove alwaysAllow trust";
    const char *key;
    json_t *value;
    json_object_foreach(entry, key, value)
        if (!text_among(key, read) && !text_among(key, idle) && !json_is_null(value))
            json_array_append_new(
                json_object_get(file, "remarks"),
                json_sprintf("The server '%s' of --tools has \"%s\", which is not acted on.", name,
                             key));
}

static cellkeep_status read_entry(const char *name, json_t *entry, const char *folder, json_t *file,
                                  cellkeep_error **error)
{
    if (json_is_true(json_object_get(entry, "disabled")) ||
        json_is_false(json_object_get(entry, "enabled")))
        return CELLKEEP_OK;
    if (is_remote(entry)) {
        json_array_append_new(json_object_get(file, "remarks"),
                              json_sprintf("The server '%s' of --tools is left out, since it has a "
                                           "URL; only those with a \"command\" are started.",
                                           name));
        return CELLKEEP_OK;
    }
    remark_on_unread(name, entry, file);
    json_t *server = json_pack("{s[] s{} s[]}", "argv", "env", "except");
    if (json_object_set_new(json_object_get(file, "servers"), name, server) < 0)
        return fail_memory(error);
    AUTO(cellkeep_error) *cause = NULL;
    if (read_command(entry, folder, server, &cause) ||
        read_environment(entry, folder, server, &cause) ||
        read_choice_of_tools(entry, server, &cause))
        return cause ? fail(error, CELLKEEP_INVALID, "the server '%s': %s", name,
                            cellkeep_error_message(cause))
                     : fail_memory(error);
    return CELLKEEP_OK;
}

/* VS Code's settings may have a dotted name as one key, or as an object for each part. */
// NOLINTNEXTLINE(misc-no-recursion)
static json_t *find_setting(const json_t *object, const char *name)
{
    json_t *found = json_object_get(object, name);
    for (const char *dot = name; object && !found && (dot = strchr(dot, '.')); dot++)
        found = find_setting(json_member(object, name, (size_t)(dot - name)), dot + 1);
    return found;
}

/* A file may have them under several names, or under none. */
static json_t *gather_entries(json_t *root)
{
    static const char *const names[] = {"mcpServers", "servers", "mcp.servers",
                                        "settings.mcp.servers",
                                        "customizations.vscode.mcp.servers"};
    json_t *entries = NULL;
    for (size_t i = 0; i < COUNT(names); i++) {
        json_t *found = find_setting(root, names[i]);
        if (entries)
            json_object_update_missing(entries, found);
        else
            entries = json_copy(found);
    }
    if (entries)
        return entries;
    const json_t *first = json_object_iter_value(json_object_iter(root));
    return json_object_get(first, "command") || is_remote(first) ? json_incref(root) : NULL;
}

static cellkeep_status read_entries(const char *text, size_t size, const char *folder, json_t *file,
                                    cellkeep_error **error)
{
    if (memchr(text, '\0', size) || text_find_invalid(text, size))
        return fail(error, CELLKEEP_INVALID, "it is not UTF-8; save it in that encoding");
    AUTO_FREE char *plain = strndup(text, size);
    if (!plain || !file)
        return fail_memory(error);
    blank_what_json_lacks(plain, plain + size);
    json_error_t problem;
    json_auto_t *root = json_read(plain, size, &problem);
    /* The rest of jansson's message quotes the text, which may be a secret. */
    if (!root)
        return fail(error, CELLKEEP_INVALID, "it is not JSON: line %d: %.*s", problem.line,
                    (int)(strstr(problem.text, " near ")
                              ? (size_t)(strstr(problem.text, " near ") - problem.text)
                              : strlen(problem.text)),
                    problem.text);
    json_auto_t *entries = gather_entries(root);
    json_t *entry;
    if (!json_is_object(entries))
        return fail(error, CELLKEEP_INVALID, "it has no object \"mcpServers\"");
    if (json_object_size(entries) > MAX_SERVERS)
        return fail(error, CELLKEEP_INVALID, "it has over %d servers", MAX_SERVERS);
    const char *name;
    json_object_foreach(entries, name, entry)
        TRY(read_entry(name, entry, folder, file, error));
    return CELLKEEP_OK;
}

json_t *tools_file_parse(const char *text, size_t size, const char *folder, cellkeep_error **error)
{
    json_auto_t *file = json_pack("{s{} s[]}", "servers", "remarks");
    return read_entries(text, size, folder, file, error) ? NULL : TAKE(file);
}

/* That of the file, or of the project whose editor keeps it in a folder of its own. */
static char *folder_of(const char *real_path)
{
    char *folder = strndup(real_path, (size_t)(strrchr(real_path, '/') - real_path));
    const char *slash = folder ? strrchr(folder, '/') : NULL;
    if (slash && text_among(slash + 1, ".vscode .cursor .devcontainer"))
        *strrchr(folder, '/') = '\0';
    return folder;
}

/* What "env" itself sets comes first. */
static cellkeep_status add_env_file(const char *name, json_t *server, cellkeep_error **error)
{
    const char *path = json_text_or(server, "env_file", NULL);
    if (!path)
        return CELLKEEP_OK;
    AUTO_BUFFER text = BUFFER(MAX_FILE_SIZE);
    if (!file_read(path, &text))
        return fail_errno(error, CELLKEEP_INVALID, "the server '%s': cannot read %s", name, path);
    json_auto_t *env = json_object();
    AUTO(cellkeep_error) *cause = NULL;
    if (env_file_parse(buffer_text(&text), text.size, env, &cause))
        return fail(error, CELLKEEP_INVALID, "the server '%s': %s: %s", name, path,
                    cellkeep_error_message(cause));
    AUTO_FREE char *real = realpath(path, NULL);
    if (real)
        json_object_set_new(server, "env_file", json_string_nocheck(real));
    return json_object_update_missing(json_object_get(server, "env"), env) < 0 ? fail_memory(error)
                                                                               : CELLKEEP_OK;
}

static cellkeep_status add_env_files(json_t *file, cellkeep_error **error)
{
    const char *name;
    json_t *server;
    json_object_foreach(json_object_get(file, "servers"), name, server)
        TRY(add_env_file(name, server, error));
    return CELLKEEP_OK;
}

json_t *tools_file_read(const char *path, cellkeep_error **error)
{
    AUTO_BUFFER text = BUFFER(MAX_FILE_SIZE);
    if (!file_read(path, &text)) {
        fail_errno(error, CELLKEEP_INVALID, "cannot read the tools in %s", path);
        return NULL;
    }
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *folder = real ? folder_of(real) : getcwd(NULL, 0);
    AUTO(cellkeep_error) *cause = NULL;
    json_t *file = tools_file_parse(buffer_text(&text), text.size, folder ? folder : "", &cause);
    if (file && add_env_files(file, &cause))
        json_decref(TAKE(file));
    if (!file)
        fail(error, CELLKEEP_INVALID, "cannot use the tools in %s: %s", path,
             cellkeep_error_message(cause));
    else if (real)
        json_object_set_new(file, "path", json_string_nocheck(real));
    return file;
}

void cellkeep_options_log_tool_servers(cellkeep_options *options, int fd)
{
    json_object_set_new((json_t *)options_tools_file(options), "log", json_integer(fd));
}

static cellkeep_status check_outside(const char *path, const char *shown, size_t size,
                                     cellkeep_error **error)
{
    AUTO_FREE char *given = shown ? strndup(shown, size) : NULL;
    AUTO_FREE char *real = given ? realpath(given, NULL) : NULL;
    if (!real || !text_starts(path, real) || (real[1] && !strchr("/", path[strlen(real)])))
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_INVALID,
                "the code could read the secrets and change the commands in %s, since it is given "
                "%s; move the file out of there",
                path, given);
}

static cellkeep_status check_hidden(const cellkeep_options *options, const char *path,
                                    cellkeep_error **error)
{
    static const cellkeep_option lists[] = {CELLKEEP_OPTION_ALLOW_READ, CELLKEEP_OPTION_ALLOW_WRITE,
                                            CELLKEEP_OPTION_VOLUME};
    if (!path || !cellkeep_options_place_is(options, CELLKEEP_PLACE_CLOSED))
        return CELLKEEP_OK;
    TRY(check_outside(path, cellkeep_options_text(options, CELLKEEP_OPTION_WORK_DIR), SIZE_MAX,
                      error));
    for (size_t list = 0; list < COUNT(lists); list++) {
        const json_t *values = options_list(options, lists[list]);
        for (size_t i = 0; i < json_array_size(values); i++) {
            const char *value = json_string_value(json_array_get(values, i));
            size_t size = strcspn(value, lists[list] == CELLKEEP_OPTION_VOLUME ? ":" : "");
            TRY(check_outside(path, value, size, error));
        }
    }
    return CELLKEEP_OK;
}

cellkeep_status tools_file_check_hidden(const cellkeep_options *options, cellkeep_error **error)
{
    const json_t *file = options_tools_file(options);
    TRY(check_hidden(options, json_text_or(file, "path", NULL), error));
    const char *name;
    json_t *server;
    json_object_foreach(json_object_get(file, "servers"), name, server)
        TRY(check_hidden(options, json_text_or(server, "env_file", NULL), error));
    return CELLKEEP_OK;
}
