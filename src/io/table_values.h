#pragma once

// What tables hold besides matrices and vectors.

#include <string>
#include <vector>

#include "io/kaldi_stream.h"

namespace hone {

// The rest of a line, as in `text`.
std::vector<std::string> ReadWords(KaldiReader& reader);
// The same with one word, as in `utt2spk`.
std::string ReadWord(KaldiReader& reader);

}  // namespace hone
