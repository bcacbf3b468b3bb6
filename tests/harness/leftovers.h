/* Nothing outlives its owner. */
#pragma once

/* When the test has released what it makes from here on, no process, container, temporary file or
 * descriptor of it may be left. */
void expect_no_leftovers(void);
/* The same check, now. */
void assert_no_leftovers(double seconds);
