#include "cli/terminal/images.h"

#include "support/base64.h"
#include "support/json.h"
#include "support/text.h"

#define KITTY_CHUNK ((size_t)4096)

enum image_protocol images_detect(void)
{
    const char *choice = getenv("CELLKEEP_IMAGES");
    if (choice && text_among(choice, "kitty iterm2 off"))
        return *choice == 'k' ? IMAGES_KITTY : *choice == 'i' ? IMAGES_ITERM2 : IMAGES_OFF;
    /* A multiplexer inherits the variables below, but does not pass pictures on. */
    if (getenv("TMUX") || getenv("STY"))
        return IMAGES_OFF;
    if (text_among(getenv("TERM"), "xterm-kitty xterm-ghostty"))
        return IMAGES_KITTY;
    if (text_among(getenv("TERM_PROGRAM"), "iTerm.app WezTerm") ||
        text_equals(getenv("LC_TERMINAL"), "iTerm2"))
        return IMAGES_ITERM2;
    return IMAGES_OFF;
}

/* Only base64's own characters, so that nothing can end the escape sequence early. */
static void read_base64(struct buffer *digits, const json_t *value)
{
    AUTO_BUFFER text = BUFFER(digits->ceiling);
    json_join(&text, value);
    for (size_t at = 0, size; at < text.size; at += size + 1) {
        size = strspn(text.data + at, BASE64_DIGITS);
        buffer_append(digits, text.data + at, size);
    }
}

bool images_draw(struct buffer *out, enum image_protocol protocol, const json_t *bundle)
{
    const json_t *picture = json_object_get(bundle, "image/png");
    if (!picture && protocol == IMAGES_ITERM2)
        picture = json_object_get(bundle, "image/jpeg");
    AUTO_BUFFER digits = BUFFER(64 * MIB);
    if (protocol != IMAGES_OFF)
        read_base64(&digits, picture);
    if (!digits.size)
        return false;
    if (protocol == IMAGES_ITERM2) {
        size_t size = strcspn(digits.data, "=") * 3 / 4;
        return buffer_printf(out, "\033]1337;File=inline=1;size=%zu:%s\a\n", size, digits.data);
    }
    /* q=2 keeps the terminal from answering on stdin. */
    for (size_t at = 0; at < digits.size; at += KITTY_CHUNK)
        buffer_printf(out, "\033_G%sm=%d;%.*s\033\\", at ? "" : "a=T,f=100,q=2,",
                      at + KITTY_CHUNK < digits.size, (int)KITTY_CHUNK, digits.data + at);
    return buffer_add(out, "\n");
}
