#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "bloomgate.h"

#define MESSAGE_SIZE 2048

static _Thread_local char message[MESSAGE_SIZE];

#define FORMAT_INTO(buffer, format)                                   \
	do {                                                          \
		va_list arguments;                                    \
		va_start(arguments, format);                          \
		vsnprintf(buffer, sizeof(buffer), format, arguments); \
		va_end(arguments);                                    \
	} while (0)

const char *bloomgate_error(void)
{
	return message;
}

void bg_set_error(const char *format, ...)
{
	char text[MESSAGE_SIZE];

	FORMAT_INTO(text, format);
	memcpy(message, text, sizeof(message));
}

void bg_set_errno_error(const char *format, ...)
{
	char text[MESSAGE_SIZE];
	int cause = errno;

	FORMAT_INTO(text, format);
	bg_set_error("%s: %s%s", text, strerror(cause),
		     cause == EPERM ? "; run as root, or with the capabilities CAP_BPF, "
				      "CAP_NET_ADMIN and CAP_PERFMON"
				    : "");
	errno = cause;
}

void bg_log(const char *format, ...)
{
	char text[MESSAGE_SIZE], safe[BG_PRINTABLE_SIZE(MESSAGE_SIZE)];

	FORMAT_INTO(text, format);
	fprintf(stderr, "bloomgate: %s\n", bg_printable(safe, text, strlen(text)));
}
