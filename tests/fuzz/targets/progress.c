/* The stream of a pull or a build tells the same lines, and fails the same way, however it is cut.
 */
#include "executors/places/container/docker/progress.h"
#include "support/handles.h"
#include "support/loop.h"
#include "tests/fuzz/fuzz.h"

static void hear(void *log, const char *line)
{
    REQUIRE(strlen(line) < KIB);
    buffer_printf(log, "<%s>", line);
}

static void play(struct buffer *log, const char *data, size_t size, bool cut)
{
    struct audience audience = {hear, log};
    struct image_progress progress = image_progress_new(&audience, "pull");
    AUTO(cellkeep_error) *error = NULL;
    for (size_t at = 0, piece; at < size && !error; at += piece) {
        piece = cut ? piece_size(data + at, size - at) : size;
        image_progress_read(&progress, data + at, piece, &error);
    }
    image_progress_free(&progress);
    const char *message = cellkeep_error_message(error);
    REQUIRE(!error ||
            (text_starts(message, "cannot pull:") && !text_find_invalid(message, strlen(message))));
    buffer_add(log, message);
}

void fuzz(const char *data, size_t size)
{
    int64_t begun = clock_now();
    AUTO_BUFFER whole = BUFFER(GIB);
    AUTO_BUFFER pieces = BUFFER(GIB);
    play(&whole, data, size, false);
    play(&pieces, data, size, true);
    /* Amounts are told once a second. */
    REQUIRE(same_bytes(&whole, &pieces) || clock_now() - begun > SECOND);
}
