// Calls of libcuda that UCX links, and to which the made-up GPU always gives one answer.
#include "tests/doubles/constant_answer.hpp"

namespace {

constexpr int done = 0;
constexpr int not_supported = 801;

}  // namespace

ANSWER(cuCtxPushCurrent_v2, done)
ANSWER(cuDevicePrimaryCtxRelease_v2, done)
ANSWER(cuEventDestroy_v2, done)
ANSWER(cuEventQuery, done)
ANSWER(cuEventRecord, done)
ANSWER(cuIpcCloseMemHandle, done)
ANSWER(cuMemAddressFree, done)
ANSWER(cuMemFree_v2, done)
ANSWER(cuMemHostRegister_v2, done)
ANSWER(cuMemHostUnregister, done)
ANSWER(cuMemRelease, done)
ANSWER(cuMemSetAccess, done)
ANSWER(cuMemUnmap, done)
ANSWER(cuPointerSetAttribute, done)
ANSWER(cuStreamDestroy_v2, done)
ANSWER(cuStreamSynchronize, done)

ANSWER(cuMemPoolDestroy, not_supported)
ANSWER(cuMemPoolExportPointer, not_supported)
ANSWER(cuMemPoolExportToShareableHandle, not_supported)
ANSWER(cuMemPoolImportFromShareableHandle, not_supported)
ANSWER(cuMemPoolImportPointer, not_supported)
ANSWER(cuMemPoolSetAccess, not_supported)
ANSWER(cuMemRangeGetAttribute, not_supported)
ANSWER(cuMemcpyHtoD_v2, not_supported)
ANSWER(cuStreamAddCallback, not_supported)
