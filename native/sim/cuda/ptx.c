// Reads the declarations in PTX text. The instructions are never run: see kernels.c.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/kernels.h"

#define NEWEST_PTX 82  // CUDA 12.2
#define NEWEST_TARGET 90

CUresult check_ptx(const char *text) {
    const char *version = strstr(text, ".version"), *target = strstr(text, ".target");
    int major, minor, architecture;
    if (!version || sscanf(version, ".version %d.%d", &major, &minor) != 2)
        return CUDA_ERROR_INVALID_IMAGE;
    if (major * 10 + minor > NEWEST_PTX) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    bool runs_here = target && sscanf(target, ".target sm_%d", &architecture) == 1 &&
                     architecture <= NEWEST_TARGET;
    return runs_here ? CUDA_SUCCESS : CUDA_ERROR_INVALID_PTX;
}

// Reads a list such as "(.param .u64 x, .param .u32 n)" as "84".
static void read_parameters(const char *list, char parameter_bytes[MAX_PARAMETERS + 1]) {
    const char *end = strchrnul(list, ')');
    int count = 0;
    while (count < MAX_PARAMETERS && (list = strstr(list + 1, ".param")) && list < end) {
        int bits = 0;
        sscanf(list, ".param .%*1[usbf]%d", &bits);
        parameter_bytes[count++] = (char)('0' + bits / 8);
    }
    parameter_bytes[count] = '\0';
}

bool find_ptx_entry(const char *text, const char *name, char parameter_bytes[MAX_PARAMETERS + 1]) {
    while ((text = strstr(text, ".entry"))) {
        text += strlen(".entry");
        text += strspn(text, " \t\n");
        size_t length = strcspn(text, " \t\n(");
        if (length == strlen(name) && strncmp(text, name, length) == 0) {
            read_parameters(text + length, parameter_bytes);
            return true;
        }
    }
    return false;
}
