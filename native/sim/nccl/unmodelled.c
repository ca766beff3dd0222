// Calls that CuPy's extension links against and the harness never makes. Each refuses aloud.
#include "nccl/comm.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static ncclResult_t refuse(const char *name) {
    complain("%s is not modelled", name);
    return ncclInvalidUsage;
}

API ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *part,
                               ncclConfig_t *config) {
    return refuse(__func__);
}

API ncclResult_t ncclAllGather(const void *send, void *receive, size_t count, ncclDataType_t type,
                               ncclComm_t comm, cudaStream_t stream) {
    return refuse(__func__);
}

API ncclResult_t ncclBcast(void *buffer, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
    return refuse(__func__);
}

API ncclResult_t ncclBroadcast(const void *send, void *receive, size_t count, ncclDataType_t type,
                               int root, ncclComm_t comm, cudaStream_t stream) {
    return refuse(__func__);
}

API ncclResult_t ncclReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                            ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
    return refuse(__func__);
}

API ncclResult_t ncclReduceScatter(const void *send, void *receive, size_t count,
                                   ncclDataType_t type, ncclRedOp_t op, ncclComm_t comm,
                                   cudaStream_t stream) {
    return refuse(__func__);
}

API ncclResult_t ncclSend(const void *send, size_t count, ncclDataType_t type, int peer,
                          ncclComm_t comm, cudaStream_t stream) {
    return refuse(__func__);
}

API ncclResult_t ncclRecv(void *receive, size_t count, ncclDataType_t type, int peer,
                          ncclComm_t comm, cudaStream_t stream) {
    return refuse(__func__);
}
