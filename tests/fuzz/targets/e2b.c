/* What the server for E2B's SDKs reads for itself: paths, routes, queries, a form's names,
 * Connect's envelopes, the file of templates, a kernel's displays and a command's pids; and what it
 * writes for a shell. */
#include "servers/e2b/languages.h"
#include "servers/e2b/templates.h"
#include "servers/e2b/wire.h"
#include "servers/http/microhttpd.h"
#include "support/handles.h"
#include "tests/fuzz/fuzz.h"

static void try_path(const char *given)
{
    AUTO_FREE char *path = wire_read_path(given);
    if (!path)
        return;
    AUTO_FREE char *enclosed = text_format("%s/", path), *again = wire_read_path(path);
    REQUIRE(*path == '/' && !strstr(enclosed, "/../") && !strstr(enclosed, "/./"));
    REQUIRE(!strstr(path, "//") && text_equals(path, again));
    const char *inside = wire_path_in_place(path);
    REQUIRE(*inside && (*inside == '/') != text_starts(enclosed, HOME_FOLDER "/"));
}

static void try_url(const char *text)
{
    AUTO_FREE char *name = NULL;
    bool matches = wire_match_route("/sandboxes/*/pause", text, &name);
    REQUIRE(matches == (name != NULL) && (!matches || text_ends(text, "/pause")));
    REQUIRE(!wire_is_id(text) || !strpbrk(text, "/.%"));
    json_auto_t *filter = wire_read_filter(text);
    REQUIRE(json_object_size(filter) <= strlen(text));
    int64_t time, again;
    /* From the year 10000 on, a time has no such text. */
    if (wire_read_time(text, &time) && time >= 0 && time < INT64_C(253402300800000)) {
        json_auto_t *written = wire_write_time(time);
        REQUIRE(wire_read_time(json_string_value(written), &again) && again == time);
    }
}

/* Escapes it as httpx does. */
static void try_form_name(const char *text)
{
    AUTO_BUFFER escaped = BUFFER(GIB);
    for (const char *at = text; *at; at++)
        buffer_add(&escaped, *at == '"' ? "%22" : *at == '\\' ? "\\\\" : (char[]){*at, '\0'});
    AUTO_FREE char *raw = wire_read_form_name(text),
                   *name = wire_read_form_name(buffer_text(&escaped));
    REQUIRE(strlen(raw) <= strlen(text) && (strstr(text, "%22") || text_equals(name, text)));
}

static void try_pids(const char *text)
{
    const char *end = text + strlen(text);
    for (int i = 0; i < 2; i++) {
        int pid = wire_take_pid(&text);
        REQUIRE((!pid || pid > 1) && text <= end);
    }
}

/* Whatever a template says, its sandboxes are closed and share no folder. */
static void try_templates(const char *data, size_t size)
{
    AUTO(cellkeep_error) *error = NULL;
    json_auto_t *templates = templates_parse(data, size, &error);
    REQUIRE(!templates != !error);
    const char *name;
    json_t *changes;
    json_object_foreach(templates, name, changes) {
        json_object_del(changes, "tools"); /* It would open a file of this machine. */
        AUTO(cellkeep_options) *options = cellkeep_options_new();
        cellkeep_options_set_flag(options, CELLKEEP_OPTION_SANDBOX, true, NULL);
        templates_apply(options, changes, NULL);
        REQUIRE(cellkeep_options_flag(options, CELLKEEP_OPTION_SANDBOX) &&
                !cellkeep_options_is_set(options, CELLKEEP_OPTION_WORK_DIR) &&
                !cellkeep_options_is_set(options, CELLKEEP_OPTION_ALLOW_WRITE));
    }
}

/* Reads the word back as a shell would, and finds nothing outside quotes but \'. */
static void try_word(const char *text)
{
    AUTO_BUFFER word = BUFFER(GIB), read = BUFFER(GIB);
    wire_add_word(&word, text);
    bool is_quoted = false;
    for (const char *at = word.data + 1; *at; at++) {
        if (*at == '\'') {
            is_quoted = !is_quoted;
            continue;
        }
        if (!is_quoted) {
            REQUIRE(text_starts(at, "\\'"));
            at++;
        }
        buffer_append(&read, at, 1);
    }
    REQUIRE(!is_quoted && text_equals(buffer_text(&read), text));
}

static void try_message(json_t *message)
{
    json_auto_t *result = wire_write_result(message);
    AUTO_BUFFER line = BUFFER(GIB), code = BUFFER(GIB);
    REQUIRE(json_write(&line, result, JSON_COMPACT | JSON_ENSURE_ASCII));
    for (size_t i = 0; i < line.size; i++)
        REQUIRE(line.data[i] >= ' ');
    json_t *variables = json_object_get(message, "env_vars");
    if (!wire_are_variables(variables))
        return;
    struct surroundings surroundings = {".", variables, variables};
    language_write_settling(&code, python_language, surroundings);
    REQUIRE(!strchr(code.data, '\n'));
    language_write_bash(&code, "state", surroundings, "");
    REQUIRE(strlen(code.data) == code.size && !text_find_invalid(code.data, code.size));
}

static void try_envelopes(const char *data, const char *end)
{
    for (json_t *message; (message = wire_take_envelope(&data, end)); json_decref(message)) {
        REQUIRE(data <= end);
        AUTO_BUFFER again = BUFFER(GIB);
        wire_add_envelope(&again, message, false);
        const char *at = again.data;
        json_auto_t *copy = wire_take_envelope(&at, again.data + again.size);
        REQUIRE(json_object_size(copy) == json_object_size(message) &&
                at == again.data + again.size);
    }
}

void fuzz(const char *data, size_t size)
{
    REQUIRE(microhttpd.http_unescape || microhttpd_load(NULL) == CELLKEEP_OK);
    try_envelopes(data, data + size);
    try_templates(data, size);
    json_auto_t *message = wire_read_object(data, size);
    try_message(message);
    for (const char *end = data + size, *record; data < end;) {
        size_t record_size = take_record(&data, end, &record);
        AUTO_FREE char *text = strndup(record, record_size);
        try_path(text);
        try_url(text);
        try_word(text);
        try_form_name(text);
        try_pids(text);
    }
}
