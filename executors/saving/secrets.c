#include "executors/saving/secrets.h"

#include "support/json.h"
#include "support/text.h"

#include <inttypes.h>
#include <sodium.h>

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

json_t *secrets_for_resume(const cellkeep_options *options)
{
    json_auto_t *given = variables_given(options);
    return json_object_update_new(given, secrets_of(options)) == 0 ? TAKE(given) : NULL;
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
        AUTO_BUFFER steps = BUFFER(GIB);
        uint64_t latest = 0;
        for (char *at = data; (at = memmem(at, size - (size_t)(at - data), secret, length)); at++) {
            size_t offset = (size_t)(at - data);
            buffer_append(&spans, (size_t[]){offset, length}, 2 * sizeof(size_t));
            if (offset < from || offset >= to)
                continue;
            buffer_printf(&steps, "%s%" PRIu64, steps.size ? " " : "", base + offset - latest);
            latest = base + offset;
        }
        if (steps.size)
            json_array_append_new(blanks,
                                  json_pack("{ss ss}", "secret", name, "steps", steps.data));
    }
    const size_t *span = (const size_t *)spans.data;
    for (size_t i = 0; i < spans.size / sizeof *span; i += 2)
        memset(data + span[i], 0, span[i + 1]);
}

static bool write_at(const json_t *secret, int fd, uint64_t size, uint64_t offset)
{
    size_t length = json_string_length(secret);
    return secret && length <= size && offset <= size - length &&
           pwrite(fd, json_string_value(secret), length, (off_t)offset) == (ssize_t)length;
}

static bool fill_one(const json_t *secrets, int fd, uint64_t size, const json_t *blank)
{
    const char *steps = json_text_or(blank, "steps", NULL);
    /* 0.1 wrote an entry for each place. */
    if (!steps)
        return write_at(json_object_get(secrets, json_text_or(blank, "name", "")), fd, size,
                        (uint64_t)json_integer_value(json_object_get(blank, "offset")));
    const json_t *secret = json_object_get(secrets, json_text_or(blank, "secret", ""));
    uint64_t offset = 0;
    for (char *rest; *steps; steps = rest) {
        offset += strtoull(steps, &rest, 10);
        if (rest == steps || !write_at(secret, fd, size, offset))
            return false;
    }
    return true;
}

bool secrets_fill(const json_t *secrets, int fd, uint64_t size, const json_t *blanks)
{
    for (size_t i = 0; i < json_array_size(blanks); i++)
        if (!fill_one(secrets, fd, size, json_array_get(blanks, i)))
            return false;
    return true;
}

/* Of the object's keys, the longest that `text` begins with; or NULL. */
static const char *name_at(const char *text, json_t *checks)
{
    const char *name, *longest = NULL;
    json_t *check;
    json_object_foreach(checks, name, check)
        if (text_starts(text, name) && (!longest || strlen(name) > strlen(longest)))
            longest = name;
    return longest;
}

bool secrets_mend_record(const json_t *matching, const json_t *header, char **record)
{
    if (!*record || !text_starts(json_text_or(header, "cellkeep", ""), "0.1."))
        return true;
    AUTO_BUFFER out = BUFFER(SIZE_MAX / 4);
    const char *text = *record;
    for (const char *dollar; (dollar = strchr(text, '$'));) {
        const char *name = name_at(dollar + 1, json_object_get(header, "secrets"));
        const json_t *value = json_object_get(matching, name);
        AUTO_FREE char *quoted = value ? json_to_text(value) : NULL;
        buffer_append(&out, text, (size_t)(dollar - text));
        if (quoted)
            buffer_append(&out, quoted + 1, strlen(quoted) - 2);
        else if (name)
            buffer_printf(&out, BLANK_START "%s" BLANK_END, name);
        else
            buffer_add(&out, "$");
        text = dollar + 1 + (name ? strlen(name) : 0);
    }
    if (!buffer_add(&out, text) || out.failed)
        return false;
    free(*record);
    *record = buffer_take(&out);
    return true;
}
