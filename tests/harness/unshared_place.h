#pragma once

/* From now on the links that are open lose all bytes, and neither end is told. */
void unshared_cut_links(void);
