// The server of server.h in C++: its calls into the driver have mangled names.
#include "server.h"

namespace engine {

struct Silu;

template <typename Activation, typename T>
OWN void invokeActivation(struct rank *rank) {
    int count = COUNT;
    void *parameters[] = {&rank->hidden, &count};
    CHECK(
        cuLaunchKernel(rank->activation, 1, 1, 1, COUNT, 1, 1, 0, rank->stream, parameters, NULL));
}

template <typename T>
OWN void invokeAddBias(struct rank *rank) {
    int side = SIDE;
    void *parameters[] = {&rank->hidden, &rank->ones, &side, &side};
    CHECK(cuLaunchKernel(rank->bias, 1, 1, 1, COUNT, 1, 1, 0, rank->stream, parameters, NULL));
}

OWN void shrinkCache(struct rank *rank) { CHECK(cuMemFree(rank->scratch)); }

OWN void openBlas(cublasHandle_t *handle) { CHECK(cublasCreate(handle)); }

}  // namespace engine

int main(int argc, char **argv) {
    using namespace engine;
    return serve(
        argc, argv,
        {invokeAddBias<uint16_t>, invokeActivation<Silu, uint16_t>, shrinkCache, openBlas});
}
