// The server of server.h in plain C.
#define _GNU_SOURCE
#include "server.h"

OWN void launch_bias(struct rank *rank) {
    int side = SIDE;
    void *parameters[] = {&rank->hidden, &rank->ones, &side, &side};
    CHECK(cuLaunchKernel(rank->bias, 1, 1, 1, COUNT, 1, 1, 0, rank->stream, parameters, NULL));
}

OWN void launch_activation(struct rank *rank) {
    int count = COUNT;
    void *parameters[] = {&rank->hidden, &count};
    CHECK(
        cuLaunchKernel(rank->activation, 1, 1, 1, COUNT, 1, 1, 0, rank->stream, parameters, NULL));
}

OWN void shrink_cache(struct rank *rank) { CHECK(cuMemFree(rank->scratch)); }

OWN void open_blas(cublasHandle_t *handle) { CHECK(cublasCreate(handle)); }

int main(int argc, char **argv) {
    return serve(argc, argv,
                 (struct steps){launch_bias, launch_activation, shrink_cache, open_blas});
}
