/* Loading OpenSSL. Runs in the gateway, before it is confined. */
#include "net/openssl.h"

#include <dlfcn.h>

#include "base/err.h"

#define LIBRARY "libssl.so.3"

struct openssl openssl;

static void *find(void *library, const char *name)
{
	void *function = library ? dlsym(library, name) : NULL;

	if (!function)
		die("URL rules and secrets need OpenSSL 3: %s; install " LIBRARY, dlerror());
	return function;
}

void openssl_load(void)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY);

#define LOAD(name) openssl.name = find(library, #name);
	OPENSSL_FUNCTIONS(LOAD)
	/* OPENSSL_CONF can load code, and could name a file that a sandbox wrote. */
	if (!openssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL))
		die("cannot start OpenSSL: %s", openssl_reason());
}

const char *openssl_reason(void)
{
	const char *reason = openssl.ERR_reason_error_string(openssl.ERR_peek_last_error());

	return reason ? reason : "an unknown error";
}
