#include "common/machine.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int setting(const char *name, int fallback) {
    const char *value = getenv(name);
    return value && *value ? atoi(value) : fallback;
}

bool setting_is(const char *name, const char *value) {
    const char *actual = getenv(name);
    return actual && strcmp(actual, value) == 0;
}

int gpu_count(void) {
    int count = setting("HANGDOG_SIM_GPUS", 1);
    return count < 0 ? 0 : count > MAX_GPUS ? MAX_GPUS : count;
}

void gpu_uuid(int gpu, unsigned char bytes[16]) {
    // The number comes first, so that a prefix names one GPU as it does on a real machine.
    bytes[0] = (unsigned char)gpu;
    memcpy(bytes + 1, "hangdog sim GPU", 15);
}

void gpu_uuid_text(int gpu, char text[UUID_TEXT_SIZE]) {
    unsigned char bytes[16];
    gpu_uuid(gpu, bytes);
    text = stpcpy(text, "GPU");
    for (int i = 0; i < 16; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        text += sprintf(text, starts_group ? "-%02x" : "%02x", bytes[i]);
    }
}

bool state_path(char path[PATH_MAX], const char *format, ...) {
    const char *folder = getenv("HANGDOG_SIM_STATE");
    if (!folder || !*folder) return false;
    char name[NAME_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

void *map_shared(int file, size_t bytes) {
    if (ftruncate(file, (off_t)bytes) != 0) return NULL;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}
