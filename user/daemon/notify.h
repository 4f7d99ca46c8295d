/* systemd's notification protocol. Under any other supervisor it does nothing. */
#ifndef BG_NOTIFY_H
#define BG_NOTIFY_H

void bg_notify(const char *message);
void bg_notify_ready(void);
void bg_notify_reloading(void);

#endif
