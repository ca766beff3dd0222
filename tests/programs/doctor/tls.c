/* A library with SIZE bytes of TLS. The compiler's -ftls-model decides whether it is static. */
#ifndef LINKAGE
#define LINKAGE
#endif

LINKAGE __thread char block[SIZE];

char *address(void) { return block; }

#ifdef BORROWS /* reaches into another library's static TLS, as libm does for errno */
extern __thread int errno __attribute__((tls_model("initial-exec")));
int last_error(void) { return errno; }
#endif
