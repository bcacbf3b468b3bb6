/* Keeps a replay on the host from writing to the folder that it has a copy of. */
#pragma once

/* Makes the folder read-only, under any name, for all that this process starts from here on. Its
 * hidden folders stay as they are, since in a home they are libraries' caches. It does nothing
 * where Linux gives this user no mount namespace. */
void spared_folder_protect(const char *path);
