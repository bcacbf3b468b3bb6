#include "support/json_scan.h"

#include <stdlib.h>
#include <string.h>

/* Returns the start of its content, which ends just before the new `*at`; or NULL. */
static const char *take_plain_string(const char **at, const char *end)
{
    if (!json_scan_take(at, end, "\""))
        return NULL;
    for (const char *start = *at; *at < end && **at >= ' ' && **at <= '~' && **at != '\\';)
        if (*(*at)++ == '"')
            return start;
    return NULL;
}

bool json_scan_flat_object(const char *at, const char *end, const char *key, const char **value,
                           size_t *size)
{
    *value = NULL;
    if (!json_scan_take(&at, end, "{"))
        return false;
    do {
        const char *name = take_plain_string(&at, end), *text = NULL;
        if (!name)
            return false;
        bool wanted = (size_t)(at - 1 - name) == strlen(key) && memcmp(name, key, strlen(key)) == 0;
        if (!json_scan_take(&at, end, ":") ||
            !(json_scan_take(&at, end, "null") || (text = take_plain_string(&at, end))))
            return false;
        if (wanted) {
            *value = text;
            *size = text ? (size_t)(at - 1 - text) : 0;
        }
    } while (json_scan_take(&at, end, ","));
    return json_scan_take(&at, end, "}") && at == end;
}

const char *json_scan_string_end(const char *start, const char *end)
{
    for (const char *at = start; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        const char *run = at;
        while (run > start && run[-1] == '\\')
            run--;
        if ((at - run) % 2 == 0)
            return at;
    }
    return end;
}

static long code_unit(const char *at, const char *end)
{
    char digits[5] = "";
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

long json_scan_character(const char **at, const char *end)
{
    long high = code_unit(*at, end);
    if (high < 0)
        return -1;
    *at += 6;
    long low = high >= 0xD800 && high < 0xDC00 ? code_unit(*at, end) : -1;
    if (low < 0xDC00 || low > 0xDFFF)
        return high;
    *at += 6;
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
}
