/* Escape sequences, \r and \b leave plain text, the same however the input is cut. */
#include "executors/output/screen.h"
#include "tests/fuzz/fuzz.h"

static void compare_cut_with_whole(size_t filler, const char *data, size_t size)
{
    AUTO_BUFFER text = BUFFER(GIB);
    AUTO_BUFFER whole = BUFFER(GIB);
    add_filler(&text, filler);
    text_append_valid(&text, data, size);
    screen_render(&whole, text.data, text.size);
    REQUIRE(is_plain_text(buffer_text(&whole), whole.size));

    struct screen screen = SCREEN;
    struct escape escape = {0};
    screen_write(&screen, &escape, text.data, filler);
    for (size_t at = filler, piece; at < text.size; at += piece) {
        piece = piece_of_text(text.data + at, text.size - at);
        screen_write(&screen, &escape, text.data + at, piece);
    }
    REQUIRE(same_bytes(&whole, &screen.text));
    buffer_free(&screen.text);
}

void fuzz(const char *data, size_t size)
{
    compare_cut_with_whole(0, data, size);
    compare_cut_with_whole(SCREEN_REACH - size / 2 % SCREEN_REACH, data, size);
}
