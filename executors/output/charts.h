/* Charts that come as a description for a browser to draw: Plotly's, and Vega's as Altair makes. */
#pragma once

#include "support/buffer.h"

#include <jansson.h>

/* The MIME type under which the bundle has one, or NULL. */
const char *chart_type(const json_t *bundle);
/* Whether its HTML stays blank without a loader that was displayed earlier. */
bool chart_needs_loader(const char *type);
/* Appends one line: what the display's chart is, where it was saved, and how to get a picture. */
void chart_describe(struct buffer *out, const json_t *display, const json_t *paths);
