#pragma once

#include "kaldi/example.h"

namespace hone::kaldi {

// One example, as yet without a key, with the sequences of all. Matrices that are not sparse
// become dense, or with `compress` are compressed anew.
Example Merge(const Minibatch& examples, bool compress);

}  // namespace hone::kaldi
