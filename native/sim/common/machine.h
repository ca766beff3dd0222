// The simulated machine: its GPUs, and the folder that its processes share.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#define MAX_GPUS 64
#define GPU_NAME "Simulated GPU"
#define GPU_MEMORY ((size_t)4 << 30)
#define CUDA_OF_DRIVER 12020
#define UUID_TEXT_SIZE 41

// An environment variable as a number.
int setting(const char *name, int fallback);
bool setting_is(const char *name, const char *value);

int gpu_count(void);
void gpu_uuid(int gpu, unsigned char bytes[16]);
void gpu_uuid_text(int gpu, char text[UUID_TEXT_SIZE]);

// The path of a file in HANGDOG_SIM_STATE. False if there is no such folder.
bool state_path(char path[PATH_MAX], const char *format, ...) __attribute__((format(printf, 2, 3)));

// Maps a file that processes share, grown to `bytes` with zeros. NULL if that fails.
void *map_shared(int file, size_t bytes);
