/* What the command passes to a terminal holds no sequence that could set the clipboard or make the
 * terminal type. */
#include "cli/terminal/terminal.h"
#include "tests/fuzz/fuzz.h"

void fuzz(const char *data, size_t size)
{
    AUTO_FREE char *text = text_valid_copy(data, size, &size);
    AUTO_BUFFER out = BUFFER(GIB);
    struct terminal terminal = terminal_begin(-1);
    for (size_t at = 0, piece; at < size; at += piece) {
        piece = piece_of_text(text + at, size - at);
        terminal_write(&terminal, &out, text + at, piece);
    }
    terminal_end_line(&terminal, &out);
    REQUIRE(!text_find_invalid(buffer_text(&out), out.size));
    for (const char *at = buffer_text(&out), *end = at + out.size; at < end; at++) {
        /* U+0080 to U+009F are controls too. */
        REQUIRE(at[0] != '\xC2' || (unsigned char)at[1] >= 0xA0);
        if (*at == '\033') {
            REQUIRE(at[1] == '[');
            char command = at[2 + strspn(at + 2, "0123456789;:")];
            REQUIRE(command && strchr("mABCDEFGJK", command));
        }
    }
}
