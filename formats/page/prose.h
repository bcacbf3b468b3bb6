/* Markdown as HTML, by md4c. It is loaded for the first page, and no build needs it. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

cellkeep_status prose_load(cellkeep_error **error);
/* After prose_load. HTML in the Markdown is shown as text. */
void prose_add_html(struct buffer *out, const char *markdown, size_t size);
