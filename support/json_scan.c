#include "support/json_scan.h"

#include <stdlib.h>
#include <string.h>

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
