/* A library that needs more of the static TLS block than glibc keeps spare. */

__attribute__((tls_model("initial-exec"))) __thread char scratch[4096];

char *get_scratch(void) { return scratch; }
