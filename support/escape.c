#include "support/escape.h"

#include <string.h>

/* A line's end breaks even a string, so that a stray ESC costs one line and not all that follows.
 */
static bool breaks(enum escape_state state, unsigned char byte)
{
    return state == ESCAPE_IN_STRING ? byte == '\n' : byte < ' ' || byte > '~';
}

static enum escape_state state_after(enum escape_state state, unsigned char byte)
{
    if (state == ESCAPE_IN_CONTROL)
        return byte < '@' ? ESCAPE_IN_CONTROL : ESCAPE_OUTSIDE;
    if (state == ESCAPE_IN_STRING)
        return byte == '\a' ? ESCAPE_OUTSIDE : ESCAPE_IN_STRING;
    if (byte < '0')
        return ESCAPE_IN_PREFIX;
    if (state == ESCAPE_IN_PREFIX)
        return ESCAPE_OUTSIDE;
    if (byte == '[')
        return ESCAPE_IN_CONTROL;
    return strchr("]PX^_", byte) ? ESCAPE_IN_STRING : ESCAPE_OUTSIDE;
}

struct escape_piece escape_read(struct escape *escape, const char *data, size_t size)
{
    struct escape_piece piece = {0};
    enum escape_state state = escape->state;
    size_t kept = escape->parameters_size;
    for (; piece.size < size; piece.size++) {
        unsigned char byte = (unsigned char)data[piece.size];
        if (byte == ESCAPE_BYTE) {
            state = ESCAPE_BEGUN;
            kept = 0;
            continue;
        }
        if (breaks(state, byte)) {
            state = ESCAPE_OUTSIDE;
            piece.is_broken = true;
            break;
        }
        bool in_control = state == ESCAPE_IN_CONTROL;
        state = state_after(state, byte);
        if (state == ESCAPE_OUTSIDE) {
            piece.command = (char)(in_control ? byte : 0);
            piece.size++;
            break;
        }
        if (in_control && kept + 1 < sizeof escape->parameters)
            escape->parameters[kept++] = (char)byte;
    }
    escape->state = state;
    escape->parameters_size = kept;
    escape->parameters[kept] = '\0';
    return piece;
}
