#pragma once

// What tables hold besides matrices and vectors.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/kaldi_matrix.h"

namespace hone {

// For each frame, ids with their weights.
using Posterior = std::vector<std::vector<SparseMatrix::Entry>>;

// The rest of a line, as in `text`.
std::vector<std::string> ReadWords(KaldiReader& reader);
// The same with one word, as in `utt2spk`.
std::string ReadWord(KaldiReader& reader);
// Laid out unlike KaldiReader::Ints.
std::vector<int32_t> ReadAlignment(KaldiReader& reader);
Posterior ReadPosterior(KaldiReader& reader);

void WriteAlignment(KaldiWriter& writer, std::span<const int32_t> values);
void WritePosterior(KaldiWriter& writer, const Posterior& posterior);

}  // namespace hone
