#include <cblas.h>
#include <cublas_v2.h>
#include <operands.h>

using cuda_emulator::Narrow;
using cuda_emulator::Widen;

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "invalid arguments"; }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t /*handle*/, void* /*memory*/, size_t /*bytes*/) {
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, int /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                            int m, int n, int k, const float* alpha, const void* a,
                            cudaDataType_t type_a, int lda, const void* b, cudaDataType_t type_b,
                            int ldb, const float* beta, void* c, cudaDataType_t type_c, int ldc,
                            cublasComputeType_t compute, int /*algorithm*/) {
  const bool plain_a = op_a == CUBLAS_OP_N;
  const bool plain_b = op_b == CUBLAS_OP_N;
  const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  const bool types_fit = type_a == type_b && (type_a == CUDA_R_16F ? !tf32 : type_c == CUDA_R_32F);
  if (!types_fit || lda < (plain_a ? m : k) || ldb < (plain_b ? k : n) || ldc < m) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  cuda_emulator::Queue(handle->stream, [=, scale = *alpha, keep = *beta] {
    const auto left = Widen(a, type_a, plain_a ? m : k, plain_a ? k : m, lda, tf32);
    const auto right = Widen(b, type_b, plain_b ? k : n, plain_b ? n : k, ldb, tf32);
    auto product = Widen(c, type_c, m, n, ldc, false);
    cblas_sgemm(CblasColMajor, plain_a ? CblasNoTrans : CblasTrans,
                plain_b ? CblasNoTrans : CblasTrans, m, n, k, scale, left.data(), plain_a ? m : k,
                right.data(), plain_b ? k : n, keep, product.data(), m);
    Narrow(product, c, type_c, m, ldc);
  });
  return CUBLAS_STATUS_SUCCESS;
}
