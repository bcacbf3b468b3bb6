/* The part of an image that makes processes: orders for image_loader.c, one after another. The
 * front writes them, in front/images/orders.py. */
#pragma once

#include <stdint.h>

/* No interpreter uses these addresses. meson.build links the loader at the first. */
#define LOADER_START 0x1e000000000
#define LOADER_SIZE 0x200000

enum image_order_kind {
    /* Moves Linux's own pages, whose start is counted from the vdso, out of the way. */
    IMAGE_SET_ASIDE,
    /* Unmaps all but the loader and those pages. */
    IMAGE_CLEAR,
    /* Moves them to the address in `value`, where libc knows them. */
    IMAGE_PUT_BACK,
    IMAGE_UNMAP,
    /* With the flags in `value`. A file's path follows, with its NUL. */
    IMAGE_MAP,
    IMAGE_PROTECT,
    IMAGE_ADVISE,
    /* The bytes follow. */
    IMAGE_FILL,
    /* Calls the function at `start` with the socket in `value`: in a copy, or else for good. */
    IMAGE_ENTER_COPY,
    IMAGE_ENTER,
    /* Maps the file on descriptor 1 from `offset`, privately, with the protection in `value`. */
    IMAGE_SHARE,
};

struct image_order {
    int64_t kind, start, size, value, offset, path_size;
};
