#include "servers/http/tokens_watch.h"

#include "servers/http/tokens.h"
#include "support/clock.h"
#include "support/files.h"

#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

#define LOOK_INTERVAL_SECONDS 0.25

/* All zero for what cannot be read, and for a pipe, which can be read only once. */
static void look(struct tokens_watch *watch)
{
    watch->seen = (struct fingerprint){0};
    watch->next_look = clock_after(LOOK_INTERVAL_SECONDS);
    AUTO_BUFFER text = BUFFER(MAX_TOKENS_FILE_SIZE);
    struct stat status;
    if (stat(watch->path, &status) == 0 && S_ISREG(status.st_mode) && file_read(watch->path, &text))
        crypto_generichash(watch->seen.bytes, sizeof watch->seen.bytes,
                           (const unsigned char *)buffer_text(&text), text.size, NULL, 0);
}

static bool are_same(const struct fingerprint *one, const struct fingerprint *other)
{
    return memcmp(one->bytes, other->bytes, sizeof one->bytes) == 0;
}

void tokens_watch_begin(struct tokens_watch *watch, const char *path)
{
    watch->path = path;
    look(watch);
    watch->taken = watch->seen;
}

bool tokens_watch_has_changed(struct tokens_watch *watch)
{
    if (clock_now() < watch->next_look)
        return false;
    struct fingerprint before = watch->seen;
    look(watch);
    return are_same(&watch->seen, &before) && !are_same(&watch->seen, &watch->taken);
}
