/* Untrusted text and HTML on their way into a page. */
#pragma once

#include "support/buffer.h"

void safe_html_add_text(struct buffer *out, const char *text, size_t size);
/* Writes it anew, with only the elements and attributes that cannot run, load or restyle anything,
 * and with each element closed. False if it has nothing to see. */
bool safe_html_add(struct buffer *out, const char *html);
/* An element that shows the picture. `base64` may be anything. */
void safe_html_add_picture(struct buffer *out, const char *type, const char *base64,
                           long long width);
