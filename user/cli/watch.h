#ifndef BG_WATCH_H
#define BG_WATCH_H

/* Shows rates, fill and lag every second, until it is interrupted. */
int bg_watch(const char *root);

#endif
