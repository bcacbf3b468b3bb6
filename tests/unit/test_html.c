#include "executors/output/html.h"
#include "support/text.h"
#include "tests/harness/check.h"
#include "tests/harness/random.h"

static const char *render(const char *html)
{
    struct buffer *out = new_buffer();
    html_render(out, html);
    return buffer_text(out);
}

TEST(a_table_has_a_line_for_each_row)
{
    assert_text(render("Before<TABLE border=1>\n<caption>Title</caption><thead><tr><th></th>\n"
                       "<th>city</th></tr></thead><tr><td> 0 <td title='a>b'>Os<b>lo</b>|<br>N"
                       "</table>after"),
                "Before\nTitle\n| | city |\n| 0 | Oslo\\| N |\nafter");
}

TEST(cells_stay_in_their_columns_beside_spans)
{
    assert_text(render("<table><tr><th colspan=\"2\">key<th rowspan=2>sum"
                       "<tr><th ROWSPAN='2'>a<th>x<tr><th>y<td>2<tr><th>b<th>z<td>3</table>"),
                "| key | | sum |\n| a | x | |\n| | y | 2 |\n| b | z | 3 |");
}

TEST(a_table_in_a_cell_stays_in_that_cell)
{
    assert_text(render("<table><tr><td><table><tr><td>a</td><td>b</td></tr></table></td><td>c"),
                "| a b | c |");
}

TEST(prose_keeps_its_lines_and_preformatted_text_its_spaces)
{
    assert_text(render("<h1>A\n  title</h1><ul><li>one<li>two</ul><pre>a  b\n c</pre>1 < 2"),
                "A title\n- one\n- two\na  b\n c\n1 < 2");
}

TEST(what_a_browser_hides_is_left_out)
{
    assert_text(render("<!DOCTYPE html><title>t</title><style>td {}</style><!-- <p>c</p> -->a"
                       "<script>write('</div>x')</SCRIPT>b<svg><text>s</text></svg><svg/>c"),
                "abc");
}

TEST(references_become_characters_and_never_tags)
{
    assert_text(render("&lt;b&gt; &amp;lt; &#233;&#x1F642; &#0; &#xD800; &alpha; a&b &#;"),
                "<b> &lt; é🙂 " REPLACEMENT_CHARACTER " " REPLACEMENT_CHARACTER
                " &alpha; a&b &#;");
}

TEST(only_scripts_and_styles_make_a_loader)
{
    assert_true(html_is_loader("\n<script>document.write('<p>')</script> <link rel=x>"));
    assert_false(html_is_loader("<script>draw()</script><div id=chart></div>"));
    assert_false(html_is_loader("<style></style>text"));
    assert_false(html_is_loader(" "));
}

static void any_markup_gives_valid_text(void)
{
    static const char *const pieces[] = {
        "<",         ">",         "</",       "<td", "<tr>", "<table>", "</table>",
        " colspan=", "999",       "'",        "\"",  "=",    "<!--",    "-->",
        "&#",        "&",         "<script>", "é",   "<li>", "<pre>",   "</script",
        "<svg>",     " rowspan=", "-1",       "/",   " ",    NULL};
    const char *html = random_text(pieces, 300), *text = render(html);
    assert_null(text_find_invalid(text, strlen(text)));
}

TEST(broken_markup_is_harmless)
{
    for_seeds(500, any_markup_gives_valid_text);
}
