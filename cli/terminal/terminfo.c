#include "cli/terminal/terminfo.h"

#include "support/files.h"
#include "support/text.h"

#include <sodium.h>

#define MAX_DESCRIPTION (32 * KIB)

static bool pass_on_from(const char *folder, const char *name)
{
    AUTO_FREE char *path = folder ? text_format("%s/%c/%s", folder, *name, name) : NULL;
    AUTO_BUFFER description = BUFFER(MAX_DESCRIPTION);
    if (!path || !file_read(path, &description))
        return false;
    static char value[sizeof "hex:" + 2 * MAX_DESCRIPTION] = "hex:";
    sodium_bin2hex(value + strlen("hex:"), 2 * MAX_DESCRIPTION + 1,
                   (const unsigned char *)description.data, description.size);
    return setenv("TERMINFO", value, 1) == 0;
}

void terminfo_pass_on(void)
{
    const char *name = getenv("TERM"), *home = getenv("HOME");
    AUTO_FREE char *own = home ? text_format("%s/.terminfo", home) : NULL;
    const char *const folders[] = {getenv("TERMINFO"), own, "/etc/terminfo", "/lib/terminfo",
                                   "/usr/share/terminfo"};
    for (size_t i = 0; name && *name && i < COUNT(folders); i++)
        if (pass_on_from(folders[i], name))
            return;
}
