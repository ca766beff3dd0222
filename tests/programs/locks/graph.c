/* Builds a wait graph to order. Argument N is for thread "tN": a kind of wait and the number of the
 * thread to wait for, such as m2, or "-" to rest, or "x" to exit. Each thread first takes one lock
 * of every kind.
 */
#include "scenario.h"

static struct node {
    pthread_t thread;
    pthread_mutex_t mutex, recursive;
    pthread_rwlock_t rwlock;
    FILE *stream;
} nodes[64];
static int count;

THREAD(follow_order) {
    struct node *own = argument;
    const char *order = arguments[own - nodes];
    struct node *other = &nodes[atoi(order + 1)];
    char name[16];
    snprintf(name, sizeof name, "t%d", (int)(own - nodes));
    pthread_mutex_lock(&own->mutex);
    pthread_mutex_lock(&own->recursive);
    pthread_mutex_lock(&own->recursive);
    pthread_rwlock_wrlock(&own->rwlock);
    flockfile(own->stream);
    meet(count + 1);
    as(name);
    switch (order[0]) {
    case 'm': pthread_mutex_lock(&other->mutex); break;
    case 'c': pthread_mutex_lock(&other->recursive); break;
    case 'r': pthread_rwlock_rdlock(&other->rwlock); break;
    case 'w': pthread_rwlock_wrlock(&other->rwlock); break;
    case 's': fprintf(other->stream, "%d", count); break;
    case 'j': pthread_join(other->thread, NULL); break;
    case 'x': return NULL;
    }
    rest();
}

static void graph(void) {
    while (arguments[count]) count++;
    for (struct node *node = nodes; node < nodes + count; node++) {
        node->recursive = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
        CHECK((node->stream = fopen("/dev/null", "w")));
        node->thread = start(follow_order, node);
    }
    arrive();
}

MAIN(SCENARIO(graph))
