#include "support/escape.h"
#include "tests/harness/check.h"

/* The text outside sequences, with <parameters command> for each control sequence and ! for each
 * broken one. It is read in pieces of at most `step` bytes. */
static const char *outline(const char *text, size_t step)
{
    struct buffer *out = new_buffer();
    struct escape escape = {0};
    while (*text) {
        if (!escape_claims(&escape, *text)) {
            buffer_append(out, text++, 1);
            continue;
        }
        struct escape_piece piece = escape_read(&escape, text, strnlen(text, step));
        if (piece.command)
            buffer_printf(out, "<%s %c>", escape.parameters, piece.command);
        if (piece.is_broken)
            buffer_add(out, "!");
        text += piece.size;
    }
    return buffer_text(out);
}

static void assert_outline(const char *text, const char *wanted)
{
    for (size_t step = 1; step <= strlen(text); step++)
        assert_text(outline(text, step), wanted);
}

TEST(a_control_sequence_gives_its_parameters_and_command)
{
    assert_outline("a\033[1;31mb\033[Kc\033[?25l", "a<1;31 m>b< K>c<?25 l>");
}

TEST(other_sequences_are_only_passed_over)
{
    assert_outline("a\033(Bb\0337c\033([d", "abcd");
    assert_outline("a\033]0;tïtle\r\ab\033Pq[1m\033\\c", "abc");
}

TEST(a_byte_that_cannot_belong_breaks_a_sequence_and_is_left)
{
    assert_outline("\033[1é\033\r\033]52;never ended\nnext", "!é!\r!\nnext");
}

TEST(an_escape_byte_begins_afresh)
{
    assert_outline("\033[12\033[3A\033\033[m", "<3 A>< m>");
}

TEST(parameters_that_do_not_fit_are_dropped)
{
    size_t room = sizeof((struct escape){0}).parameters - 1;
    assert_outline(format("\033[%smx", repeat("1", 2 * room)),
                   format("<%s m>x", repeat("1", room)));
}
