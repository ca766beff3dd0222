// The stand-in libcublas: handles, and the checks of a GEMM's arguments.
#include <cublas_v2.h>

#include "common/base.h"
#include "common/driver_table.h"
#include "common/handles.h"
#include "cublas/matmul.h"

struct cublasContext {
    CUcontext context;
    CUstream stream;
};

// Creating or destroying a handle allocates or frees its workspace.
API cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    CUcontext context;
    if (!handle) return CUBLAS_STATUS_INVALID_VALUE;
    if (cuCtxGetCurrent(&context) || !context || driver()->change_mappings(context))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = handle_create(BLAS_HANDLE, sizeof **handle);
    (*handle)->context = context;
    return CUBLAS_STATUS_SUCCESS;
}

API cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    if (!handle_close(handle, BLAS_HANDLE)) return CUBLAS_STATUS_NOT_INITIALIZED;
    driver()->change_mappings(handle->context);
    return CUBLAS_STATUS_SUCCESS;
}

API cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    if (!handle_is(handle, BLAS_HANDLE)) return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

API cublasStatus_t cublasGetProperty(libraryPropertyType property, int *value) {
    if (!value || (unsigned)property > PATCH_LEVEL) return CUBLAS_STATUS_INVALID_VALUE;
    *value = property == MAJOR_VERSION ? SONAME_VERSION : 0;
    return CUBLAS_STATUS_SUCCESS;
}

API const char *cublasGetStatusName(cublasStatus_t status) {
    switch (status) {
        case CUBLAS_STATUS_SUCCESS: return "CUBLAS_STATUS_SUCCESS";
        case CUBLAS_STATUS_NOT_INITIALIZED: return "CUBLAS_STATUS_NOT_INITIALIZED";
        case CUBLAS_STATUS_INVALID_VALUE: return "CUBLAS_STATUS_INVALID_VALUE";
        case CUBLAS_STATUS_EXECUTION_FAILED: return "CUBLAS_STATUS_EXECUTION_FAILED";
        case CUBLAS_STATUS_NOT_SUPPORTED: return "CUBLAS_STATUS_NOT_SUPPORTED";
        default: return "unknown status";
    }
}

API const char *cublasGetStatusString(cublasStatus_t status) { return cublasGetStatusName(status); }

// `rows` and `columns` are as the product sees the operand.
static struct matrix operand(const void *address, cublasOperation_t operation, int rows,
                             int columns, int leading, long long stride) {
    bool transposed = operation != CUBLAS_OP_N;
    return (struct matrix){(uintptr_t)address,
                           transposed ? columns : rows,
                           transposed ? rows : columns,
                           leading,
                           stride,
                           transposed};
}

static bool is_valid(const struct matrix *matrix) {
    return matrix->rows >= 0 && matrix->columns >= 0 && matrix->leading >= 1 &&
           matrix->leading >= matrix->rows && matrix->address % 2 == 0;
}

static cublasStatus_t submit(cublasHandle_t handle, const struct matmul *matmul) {
    if (!is_valid(&matmul->a) || !is_valid(&matmul->b) || !is_valid(&matmul->c) ||
        matmul->batches < 0)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (!matmul->c.rows || !matmul->c.columns || !matmul->batches) return CUBLAS_STATUS_SUCCESS;
    CUcontext context;
    bool failed = cuCtxGetCurrent(&context) || context != handle->context ||
                  cublasLtTSTMatmul(context, handle->stream, matmul);
    return failed ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_call(cublasHandle_t handle, cublasOperation_t transa,
                                 cublasOperation_t transb, const void *alpha, const void *beta) {
    if (!handle_is(handle, BLAS_HANDLE)) return CUBLAS_STATUS_NOT_INITIALIZED;
    bool valid =
        (unsigned)transa <= CUBLAS_OP_C && (unsigned)transb <= CUBLAS_OP_C && alpha && beta;
    return valid ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

static cublasStatus_t check_types(cudaDataType a, cudaDataType b, cudaDataType c,
                                  cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    if (a == CUDA_R_16BF && b == CUDA_R_16BF && c == CUDA_R_16BF && compute == CUBLAS_COMPUTE_32F &&
        (algorithm == CUBLAS_GEMM_DEFAULT || algorithm == CUBLAS_GEMM_DEFAULT_TENSOR_OP))
        return CUBLAS_STATUS_SUCCESS;
    complain("only bf16 GEMMs with CUBLAS_COMPUTE_32F and the default algorithm are modelled");
    return CUBLAS_STATUS_NOT_SUPPORTED;
}

API cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transa,
                                cublasOperation_t transb, int m, int n, int k, const void *alpha,
                                const void *a, cudaDataType a_type, int lda, const void *b,
                                cudaDataType b_type, int ldb, const void *beta, void *c,
                                cudaDataType c_type, int ldc, cublasComputeType_t compute,
                                cublasGemmAlgo_t algorithm) {
    TRY(check_call(handle, transa, transb, alpha, beta));
    TRY(check_types(a_type, b_type, c_type, compute, algorithm));
    struct matmul matmul = {operand(a, transa, m, k, lda, 0),
                            operand(b, transb, k, n, ldb, 0),
                            operand(c, CUBLAS_OP_N, m, n, ldc, 0),
                            *(const float *)alpha,
                            *(const float *)beta,
                            1};
    return submit(handle, &matmul);
}

API cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
    const void *alpha, const void *a, cudaDataType a_type, int lda, long long a_stride,
    const void *b, cudaDataType b_type, int ldb, long long b_stride, const void *beta, void *c,
    cudaDataType c_type, int ldc, long long c_stride, int batches, cublasComputeType_t compute,
    cublasGemmAlgo_t algorithm) {
    TRY(check_call(handle, transa, transb, alpha, beta));
    TRY(check_types(a_type, b_type, c_type, compute, algorithm));
    struct matmul matmul = {operand(a, transa, m, k, lda, a_stride),
                            operand(b, transb, k, n, ldb, b_stride),
                            operand(c, CUBLAS_OP_N, m, n, ldc, c_stride),
                            *(const float *)alpha,
                            *(const float *)beta,
                            batches};
    return submit(handle, &matmul);
}
