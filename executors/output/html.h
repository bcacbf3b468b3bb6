/* HTML as text for a model. */
#pragma once

#include "support/buffer.h"

/* Appends what a browser would show without running scripts, as far as `out` has room. A table has
 * a line for each row, with bars between the cells. */
void html_render(struct buffer *out, const char *html);
/* Whether it has scripts or styles and nothing else, as when a library loads itself. */
bool html_is_loader(const char *html);
