#pragma once

/* The wheel's ncurses looks for descriptions of terminals in other folders, laid out in another
 * way, than systems have. This hands it the system's description of $TERM, by way of $TERMINFO. */
void terminfo_pass_on(void);
