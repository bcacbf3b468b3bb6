#include "formats/page/prose.h"

#include "formats/page/safe_html.h"
#include "support/library.h"

#include <pthread.h>

/* From md4c.h. */
#define MD_FLAG_NOHTML 0x060U
#define MD_FLAG_TABLES 0x100U
#define MD_FLAG_STRIKETHROUGH 0x200U

static struct {
    int (*html)(const char *input, unsigned size, void (*take)(const char *, unsigned, void *),
                void *data, unsigned parser_flags, unsigned renderer_flags);
} md4c;

static void load(void)
{
    library_load("libmd4c-html.so.0", (const char *const[]){"md_html", NULL}, &md4c);
}

cellkeep_status prose_load(cellkeep_error **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (md4c.html)
        return CELLKEEP_OK;
    return fail(error, CELLKEEP_UNAVAILABLE,
                "an .html export needs libmd4c-html.so.0; install it (apt install libmd4c-html0), "
                "or choose .ipynb");
}

static void take(const char *text, unsigned size, void *html)
{
    buffer_append(html, text, size);
}

void prose_add_html(struct buffer *out, const char *markdown, size_t size)
{
    AUTO_BUFFER html = BUFFER(out->ceiling);
    unsigned flags = MD_FLAG_NOHTML | MD_FLAG_TABLES | MD_FLAG_STRIKETHROUGH;
    out->failed |= md4c.html(markdown, (unsigned)size, take, &html, flags, 0) || html.failed;
    /* Its links and pictures may still lead anywhere. */
    safe_html_add(out, buffer_text(&html));
}
