#pragma once

/* Removes a folder and all in it, as far as it can. It follows no link and enters no other mount.
 */
void remove_tree(const char *path);
