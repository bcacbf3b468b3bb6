#include "executors/core/saving/secrets.h"

#include "executors/model/options.h"
#include "support/json.h"
#include "support/text.h"

#include <sodium.h>

json_t *secrets_of(const cellkeep_options *options)
{
    json_t *secrets = json_object();
    const json_t *given = options_list(options, CELLKEEP_OPTION_ENV);
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *entry = json_string_value(json_array_get(given, i));
        const char *equals = strchr(entry, '='), *value = equals ? equals + 1 : getenv(entry);
        AUTO_FREE char *name = strndup(entry, strcspn(entry, "="));
        if (value && strlen(value) >= SHORTEST_SECRET)
            json_object_set_new(secrets, name, json_string(value));
    }
    return secrets;
}

size_t secrets_longest(json_t *secrets)
{
    size_t longest = 0;
    const char *name;
    json_t *value;
    json_object_foreach(secrets, name, value)
        longest = json_string_length(value) > longest ? json_string_length(value) : longest;
    return longest;
}

json_t *secrets_make_checks(json_t *secrets, const char *salt)
{
    json_t *checks = json_object(), *value;
    const char *name;
    json_object_foreach(secrets, name, value) {
        unsigned char hash[crypto_hash_sha256_BYTES];
        crypto_hash_sha256_state state;
        crypto_hash_sha256_init(&state);
        crypto_hash_sha256_update(&state, (const unsigned char *)salt, strlen(salt));
        crypto_hash_sha256_update(&state, (const unsigned char *)json_string_value(value),
                                  json_string_length(value));
        crypto_hash_sha256_final(&state, hash);
        json_object_set_new(
            checks, name,
            json_sprintf("%zu:%02x%02x", json_string_length(value), hash[0], hash[1]));
    }
    return checks;
}

json_t *secrets_that_match(json_t *secrets, const char *salt, const json_t *checks)
{
    json_auto_t *own_checks = secrets_make_checks(secrets, salt);
    json_t *matching = json_object(), *check;
    const char *name;
    json_object_foreach(own_checks, name, check)
        if (json_equal(check, json_object_get(checks, name)))
            json_object_set(matching, name, json_object_get(secrets, name));
    return matching;
}

static char *replace(const char *text, const char *secret, size_t size, const char *name)
{
    AUTO_BUFFER out = BUFFER(SIZE_MAX / 4);
    const char *end = text + strlen(text);
    for (const char *found; (found = memmem(text, (size_t)(end - text), secret, size));) {
        buffer_append(&out, text, (size_t)(found - text));
        buffer_printf(&out, "$%s", name);
        text = found + size;
    }
    buffer_add(&out, text);
    return buffer_take(&out);
}

char *secrets_replace(json_t *secrets, const char *text)
{
    char *result = strdup(text);
    const char *name;
    json_t *value;
    json_object_foreach(secrets, name, value) {
        AUTO_FREE char *before = result;
        AUTO_FREE char *quoted = json_dumps(value, JSON_ENCODE_ANY);
        AUTO_FREE char *half =
            before && quoted ? replace(before, quoted + 1, strlen(quoted) - 2, name) : NULL;
        result =
            half ? replace(half, json_string_value(value), json_string_length(value), name) : NULL;
    }
    return result;
}

void secrets_blank(json_t *secrets, char *data, size_t size, size_t from, size_t to, uint64_t base,
                   json_t *blanks)
{
    /* All are found before any is zeroed, since one may be a part of another. */
    AUTO_BUFFER spans = BUFFER(GIB);
    const char *name;
    json_t *value;
    json_object_foreach(secrets, name, value) {
        const char *secret = json_string_value(value);
        size_t length = json_string_length(value);
        for (char *at = data; (at = memmem(at, size - (size_t)(at - data), secret, length)); at++) {
            size_t offset = (size_t)(at - data);
            uint64_t position = base + offset;
            buffer_append(&spans, (size_t[]){offset, length}, 2 * sizeof(size_t));
            if (offset >= from && offset < to)
                json_array_append_new(
                    blanks, json_pack("{ss sI}", "name", name, "offset", (json_int_t)position));
        }
    }
    const size_t *span = (const size_t *)spans.data;
    for (size_t i = 0; i < spans.size / sizeof *span; i += 2)
        memset(data + span[i], 0, span[i + 1]);
}
