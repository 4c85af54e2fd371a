// The build takes either this or with_cudnn.cu.

#include "policy/convolutions.h"

namespace hone::policy {

const ConvolutionMaker kNewCudnnConvolutions = nullptr;

}  // namespace hone::policy
