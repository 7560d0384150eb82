/* A library that cannot be loaded late: it needs more static thread storage than is kept spare. */
static __thread char storage[32768] __attribute__((tls_model("initial-exec")));

char *thread_storage(void) { return storage; }
