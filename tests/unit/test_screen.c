#include "executors/output/screen.h"
#include "tests/harness/check.h"
#include "tests/harness/random.h"

#define CSI "\x1b["

static const char *render(const char *text)
{
    struct buffer *out = new_buffer();
    screen_render(out, text, strlen(text));
    return buffer_text(out);
}

TEST(a_carriage_return_writes_over_the_line)
{
    assert_text(render("first\n10%\r20%\r100%\n"), "first\n100%\n");
    assert_text(render("long line\rhi"), "hing line");
    assert_text(render("one\r\ntwo\r\n"), "one\ntwo\n");
    assert_text(render("stays\r"), "stays");
    assert_text(render("漢字é\rab"), "abé");
    assert_text(render("abc\r🙂"), "🙂bc");
}

TEST(a_backspace_stays_on_its_line)
{
    assert_text(render("wait |\b/\b-"), "wait -");
    assert_text(render("a\né\b\b\bx"), "a\nx");
    assert_text(render("\bx"), "x");
}

TEST(erasing_and_moving_up_are_applied)
{
    assert_text(render("long line\r" CSI "Khi"), "hi");
    assert_text(render("long line" CSI "2K\rhi"), "hi");
    assert_text(render("a: 1\nb: 1\n" CSI "2Aa: 2\nb: 2\n"), "a: 2\nb: 2\n");
    assert_text(render("keep\nx\ny\n" CSI "2F" CSI "Jz"), "keep\nz");
    assert_text(render("top\n" CSI "99999999999999999999Ax"), "xop\n");
}

TEST(other_sequences_vanish)
{
    assert_text(render(CSI "1;38;5;196mred" CSI "0m" CSI "?25l"), "red");
    assert_text(render("\x1b]0;title\aa\x1b]8;;link\x1b\\b\x1b(Bc\x1b=d"), "abcd");
    assert_text(render("end" CSI "3"), "end");
}

TEST(an_unfinished_sequence_swallows_at_most_its_line)
{
    assert_text(render("a\x1b]never closed\nnext"), "a\nnext");
    assert_text(render("a" CSI "12\nnext"), "a\nnext");
    assert_text(render("a\x1bé"), "aé");
}

TEST(the_cursor_reaches_back_only_so_far)
{
    const char *text = render(format("%s\rX", repeat("é", SCREEN_REACH)));
    assert_text(text,
                format("%sX%s", repeat("é", SCREEN_REACH / 2), repeat("é", SCREEN_REACH / 2 - 1)));
}

static void splits_render_the_same(void)
{
    const char *long_line = repeat("漢", SCREEN_REACH / 4);
    const char *const pieces[] = {"a",      "bcd",   "é",      "🙂",    "\n",
                                  "\r",     "\b",    "\x1b",   CSI,       CSI "A",
                                  CSI "3F", CSI "K", CSI "1K", CSI "J",   CSI "2D",
                                  CSI "m",  "\x1b]", "\a",     long_line, NULL};
    const char *text = random_text(pieces, random_below(40));
    struct screen screen = SCREEN;
    struct escape escape = {0};
    for (size_t left = strlen(text), size; left; left -= size) {
        const char *at = text + strlen(text) - left;
        size = text_skip_characters(at, left, 1 + random_below(*at == *long_line ? 2000 : 4));
        screen_write(&screen, &escape, at, size);
    }
    const char *split = keep(buffer_take(&screen.text), free);
    assert_text(split, render(text));
    assert_null(text_find_invalid(split, strlen(split)));
    assert_null(strpbrk(split, "\x1b\r\b"));
}

TEST(any_split_renders_the_same_plain_text)
{
    for_seeds(3000, splits_render_the_same);
}
