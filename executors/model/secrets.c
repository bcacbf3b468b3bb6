#include "executors/model/secrets.h"

#include "executors/model/options.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>

/* A shorter value would be found everywhere. As in _cellkeep_saving/resume.py. */
#define SHORTEST_DECLARED 4
/* Under a secret's name, a shorter value is a switch such as "false". */
#define SHORTEST_BY_NAME 6
#define SHORTEST_PASSWORD_ALONE 8
/* Keys that a machine has made are no shorter. */
#define SHORTEST_GENERATED 24

static const char secret_words[] = "KEY KEYS APIKEY TOKEN SECRET SECRETS PASSWORD PASSWD PASS PWD "
                                   "PASSPHRASE CREDENTIAL CREDENTIALS PAT AUTHORIZATION";
/* As in PGPASSWORD. */
static const char *const secret_endings[] = {"PASSWORD", "PASSWD",    "SECRET",
                                             "APITOKEN", "AUTHTOKEN", "SECRETKEY"};
/* As the last word, these tell of something about a secret: TOKEN_URL, PASSWORD_FILE. */
static const char facts[] =
    "FILE PATH DIR URL URI ENDPOINT HOST NAME TYPE LIMIT BUDGET COUNT SIZE LENGTH COLUMN FIELD "
    "PREFIX HEADER TTL TIMEOUT EXPIRY ALGORITHM FORMAT MODE BACKEND PROVIDER ENABLED REQUIRED";
/* With these, KEY and TOKEN mostly have another sense: SORT_KEY, EOS_TOKEN. */
static const char other_senses[] =
    "SORT PRIMARY FOREIGN PARTITION GROUP JOIN INDEX CACHE MAX MIN BOS EOS PAD UNK MASK STOP";

static void add_entry(json_t *variables, const char *entry)
{
    const char *equals = strchr(entry, '='), *value = equals ? equals + 1 : getenv(entry);
    AUTO_FREE char *name = strndup(entry, strcspn(entry, "="));
    if (name && value)
        json_object_set_new_nocheck(variables, name, json_string_nocheck(value));
}

static json_t *add_entries(json_t *variables, const json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++)
        add_entry(variables, json_string_value(json_array_get(entries, i)));
    return variables;
}

static json_t *add_option(json_t *variables, const cellkeep_options *options,
                          cellkeep_option option)
{
    add_entries(variables, options_list(options, option));
    return add_entries(variables, options_inner_list(options, option));
}

json_t *variables_named(const cellkeep_options *options)
{
    json_t *variables = add_entries(json_object(), options_list(options, CELLKEEP_OPTION_ENV));
    return add_entries(variables, options_list(options, CELLKEEP_OPTION_SECRET));
}

json_t *variables_inner(const cellkeep_options *options)
{
    json_t *variables =
        add_entries(json_object(), options_inner_list(options, CELLKEEP_OPTION_ENV));
    return add_entries(variables, options_inner_list(options, CELLKEEP_OPTION_SECRET));
}

json_t *variables_given(const cellkeep_options *options)
{
    json_t *variables = json_object();
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_INHERIT_ENV))
        for (char **entry = environ; entry && *entry; entry++)
            add_entry(variables, *entry);
    add_option(variables, options, CELLKEEP_OPTION_ENV);
    return add_option(variables, options, CELLKEEP_OPTION_SECRET);
}

/* In capitals, with a space between words, be they joined as in api_key or as in apiKey. */
static char *words_of(const char *name)
{
    AUTO_BUFFER words = BUFFER(MIB);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        buffer_printf(&words, "%c%s", isalpha(*at) ? toupper(*at) : ' ',
                      islower(*at) && isupper(at[1]) ? " " : "");
    return buffer_take(&words);
}

static bool is_secret_word(const char *word)
{
    for (size_t i = 0; i < COUNT(secret_endings); i++)
        if (text_ends(word, secret_endings[i]))
            return true;
    return text_among(word, secret_words);
}

/* Base64 may begin with a slash too, but it has no dot, and no second slash so soon. */
static bool is_path(const char *value)
{
    static const char *const starts[] = {"~/", "./", "../", "/run/", "/etc/", "/var/", "/home/"};
    for (size_t i = 0; i < COUNT(starts); i++)
        if (text_starts(value, starts[i]))
            return true;
    const char *ending = strrchr(value, '.');
    return text_among(ending, ".pem .key .json .p12 .crt") ||
           (*value == '/' && (ending || access(value, F_OK) == 0));
}

static bool is_secret_by_name(const char *name, const char *value)
{
    if (text_equals(name, "PWD"))
        return false;
    AUTO_FREE char *words = words_of(name);
    bool says_so = false, has_other_sense = false, is_fact = false;
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        if (!*word)
            continue;
        says_so |= is_secret_word(word);
        has_other_sense |= text_among(word, other_senses) && strlen(value) < SHORTEST_GENERATED;
        has_other_sense |= text_equals(word, "PUBLIC");
        is_fact = text_among(word, facts);
    }
    return says_so && !has_other_sense && !is_fact && strlen(value) >= SHORTEST_BY_NAME &&
           !is_path(value);
}

/* The first URL's password, to free, or NULL. A token may stand alone in the user's place. */
static char *password_in(const char *value)
{
    for (const char *user = value; (user = strstr(user, "://"));) {
        user += strlen("://");
        const char *end = memrchr(user, '@', strcspn(user, "/ \t\n"));
        const char *colon = end ? memchr(user, ':', (size_t)(end - user)) : NULL;
        if (colon && colon + 1 < end)
            return strndup(colon + 1, (size_t)(end - colon - 1));
        if (end && end - user >= SHORTEST_GENERATED)
            return strndup(user, (size_t)((colon ? colon : end) - user));
    }
    return NULL;
}

/* As in JDBC's URLs and other connection strings: ?password=WORD, or ;Pwd=WORD. */
static char *password_among_settings(const char *value)
{
    static const char *const keys[] = {"password=", "pwd=", "AccountKey="};
    for (size_t i = 0; i < COUNT(keys); i++) {
        const char *key = strcasestr(value, keys[i]);
        const char *password = key ? key + strlen(keys[i]) : "";
        size_t size = strcspn(password, "&; \t\n");
        if (size >= SHORTEST_BY_NAME && !is_path(password))
            return strndup(password, size);
    }
    return NULL;
}

/* Code takes URLs apart. But a password such as "postgres" is a secret only inside of one. */
static void add_password(json_t *secrets, const char *name, const char *url, const char *password)
{
    bool is_distinct =
        strlen(password) >= SHORTEST_PASSWORD_ALONE && !strstr(strstr(url, password) + 1, password);
    AUTO_FREE char *label = text_format("%s (its password)", name);
    json_t *part = is_distinct ? json_string(password) : json_sprintf(":%s@", password);
    if (json_string_length(part) >= SHORTEST_DECLARED && strstr(url, json_string_value(part)))
        json_object_set(secrets, label, part);
    json_decref(part);
}

json_t *secrets_of(const cellkeep_options *options)
{
    json_auto_t *given = variables_given(options);
    json_auto_t *declared = add_option(json_object(), options, CELLKEEP_OPTION_SECRET);
    json_t *secrets = given && declared ? json_object() : NULL, *each;
    const char *name;
    json_object_foreach(given, name, each) {
        const char *value = json_string_value(each);
        if (strlen(value) < SHORTEST_DECLARED || text_find_invalid(value, strlen(value)))
            continue;
        AUTO_FREE char *password = password_in(value);
        if (!password)
            password = password_among_settings(value);
        if (password || json_object_get(declared, name) || is_secret_by_name(name, value))
            json_object_set(secrets, name, each);
        if (password)
            add_password(secrets, name, value, password);
    }
    return secrets;
}

cellkeep_status secrets_check(const cellkeep_options *options, cellkeep_error **error)
{
    json_auto_t *declared = add_option(json_object(), options, CELLKEEP_OPTION_SECRET);
    const char *name;
    json_t *value;
    json_object_foreach(declared, name, value) {
        size_t size = json_string_length(value);
        if ((size && size < SHORTEST_DECLARED) || text_find_invalid(json_string_value(value), size))
            return fail(error, CELLKEEP_INVALID,
                        "--secret %s cannot be told from other data, since it is not %d or more "
                        "bytes of UTF-8; --env passes it as it is",
                        name, SHORTEST_DECLARED);
    }
    return CELLKEEP_OK;
}

char *cellkeep_options_secrets(const cellkeep_options *options)
{
    json_auto_t *secrets = secrets_of(options);
    return secrets ? json_to_text(secrets) : NULL;
}
