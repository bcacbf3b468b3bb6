/* The repair changes nothing in JSON that needs none, and what it gives is stable. */
#include "tests/fuzz/fuzz.h"

void fuzz(const char *data, size_t size)
{
    /* libFuzzer watches comparisons, and so learns the random mark that no outside text can know.
     */
    json_auto_t *mark = json_literal("");
    if (memmem(data, size, json_string_value(mark), json_string_length(mark)))
        return;
    json_auto_t *value = json_read(data, size, NULL);
    json_auto_t *strict = memchr(data, 0, size) ? NULL : strict_json(data, size);
    REQUIRE(value || !strict);
    if (!value)
        return;
    AUTO_BUFFER written = BUFFER(GIB);
    AUTO_BUFFER rewritten = BUFFER(GIB);
    REQUIRE(json_write(&written, value, JSON_WRITE_NAN));
    REQUIRE(!text_find_invalid(written.data, written.size));
    json_auto_t *reread = json_read(written.data, written.size, NULL);
    REQUIRE(reread && json_write(&rewritten, reread, JSON_WRITE_NAN));
    REQUIRE(same_bytes(&written, &rewritten));

    size_t openings = 0;
    for (size_t i = 0; i < size; i++)
        openings += data[i] == '[' || data[i] == '{';
    json_auto_t *strict_again = strict_json(written.data, written.size);
    /* Past 1,000 levels, a change is meant. */
    if (strict && openings <= 1000)
        REQUIRE(json_equal(strict, strict_again));
}
