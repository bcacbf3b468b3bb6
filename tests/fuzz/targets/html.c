/* Any HTML renders as valid text, and a loader shows none. */
#include "executors/output/html.h"
#include "tests/fuzz/fuzz.h"

void fuzz(const char *data, size_t size)
{
    AUTO_FREE char *html = text_valid_copy(data, size, &size);
    AUTO_BUFFER text = BUFFER(GIB);
    html_render(&text, html);
    REQUIRE(!text_find_invalid(buffer_text(&text), text.size));
    REQUIRE(!text.size || !html_is_loader(html));
}
