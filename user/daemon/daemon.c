/* The main thread: signals and signs of life. It never waits for a server. */
#include "daemon/daemon.h"

#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "bloomgate.h"
#include "daemon/notify.h"
#include "daemon/reconciler.h"

#define TICK_MICROSECONDS 250000
#define EXIT_ERROR 2

struct daemon {
	const struct bg_config *first;
	const char *pin_root;
	struct event_base *loop;
	struct bg_reconciler *reconciler;
	int result;
};

static void on_reload(evutil_socket_t number, short what, void *context)
{
	struct daemon *daemon = context;
	const struct bg_config *first = daemon->first;
	struct bg_config *config;

	bg_notify_reloading();
	config = bg_config_load(first->absolute.text, daemon->pin_root);
	if (config && !strcmp(config->daemon.pin_root, first->daemon.pin_root)) {
		bg_reconciler_reload(daemon->reconciler, config);
	} else {
		bg_log("not reloaded: %s",
		       config ? "pin-root cannot change while the daemon runs" : bloomgate_error());
		bg_notify("READY=1");
	}
	bg_config_release(config);
}

static void on_stop(evutil_socket_t number, short what, void *context)
{
	event_base_loopbreak(((struct daemon *)context)->loop);
}

static void on_tick(evutil_socket_t none, short what, void *context)
{
	struct daemon *daemon = context;

	daemon->result = bg_reconciler_report(daemon->reconciler);
	if (daemon->result)
		event_base_loopbreak(daemon->loop);
	else
		bg_notify("WATCHDOG=1");
}

/* Every change is atomic, so a thread that some server keeps waiting can be left behind. */
static void stop(struct daemon *daemon)
{
	struct bg_path failure = bg_path("%s", bloomgate_error());

	bg_notify("STOPPING=1");
	if (!bg_reconciler_stop(daemon->reconciler)) {
		if (daemon->result)
			bg_log("%s", failure.text);
		_exit(daemon->result ? EXIT_ERROR : 0);
	}
	bg_set_error("%s", failure.text);
}

int bg_daemon_run(struct bg_config *config, const char *pin_root)
{
	static const struct timeval tick = {0, TICK_MICROSECONDS};
	static const struct {
		int signal;
		event_callback_fn handle;
	} handlers[] = {{SIGHUP, on_reload}, {SIGTERM, on_stop}, {SIGINT, on_stop}, {-1, on_tick}};
	struct daemon daemon = {.first = config, .pin_root = pin_root, .loop = event_base_new()};
	struct event *events[BG_COUNT(handlers)] = {0};

	if (!daemon.loop)
		return bg_fail_errno("cannot start the event loop");
	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < BG_COUNT(handlers) && !daemon.result; i++) {
		bool timed = handlers[i].signal < 0;

		events[i] = event_new(daemon.loop, handlers[i].signal,
				      EV_PERSIST | (timed ? 0 : EV_SIGNAL), handlers[i].handle,
				      &daemon);
		if (!events[i] || event_add(events[i], timed ? &tick : NULL))
			daemon.result = bg_fail_errno("cannot start the event loop");
	}
	daemon.reconciler = daemon.result ? NULL : bg_reconciler_start(config);
	if (daemon.reconciler) {
		event_base_dispatch(daemon.loop);
		stop(&daemon);
	}
	for (size_t i = 0; i < BG_COUNT(events) && events[i]; i++)
		event_free(events[i]);
	event_base_free(daemon.loop);
	return daemon.reconciler ? daemon.result : -1;
}
