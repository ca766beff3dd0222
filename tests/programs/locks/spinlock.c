/* Waits for a spinlock that it holds itself. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    pthread_spinlock_t lock;
    alarm(60);
    pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
    pthread_spin_lock(&lock);
    puts("ready");
    fflush(stdout);
    return pthread_spin_lock(&lock);
}
