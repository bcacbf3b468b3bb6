#include "executors/runners/kernel/bundle.h"

#include "support/text.h"

#include <sodium.h>

const char *bundle_name(const struct embedded_file *file)
{
    bool belongs = text_starts(file->name, BUNDLE_FOLDER "/") ||
                   text_starts(file->name, "checkpoint/") ||
                   text_starts(file->name, "termination/");
    return belongs ? strchr(file->name, '/') + 1 : NULL;
}

json_t *bundle_digest(void)
{
    unsigned char digest[crypto_generichash_BYTES];
    char digits[2 * sizeof digest + 1];
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof digest);
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (bundle_name(file) || text_starts(file->name, "_cellkeep_"))
            crypto_generichash_update(&state, (const unsigned char *)file->data,
                                      embedded_size(file) + 1);
    crypto_generichash_final(&state, digest, sizeof digest);
    return json_string(sodium_bin2hex(digits, sizeof digits, digest, sizeof digest));
}
