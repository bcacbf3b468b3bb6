/* libFuzzer's way into a target. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* By watching comparisons, the fuzzer learns json_read's random mark, as no input could. */
    json_auto_t *mark = json_literal("");
    if (!memmem(data, size, json_string_value(mark), json_string_length(mark)))
        fuzz((const char *)data, size);
    return 0;
}
