#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <emulated_ptx.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace cuda_emulator {
namespace {

constexpr int kWarp = 32;
constexpr int kMostThreads = 1024;
constexpr size_t kVectorBytes = 16;

struct Exchange {
  const void* rows[kWarp];
  float values[kWarp];
  float left[16][16];
  float right[8][16];
};

// A thread may start on its next instruction before the others have read its part of this one.
Exchange& NextExchange() {
  static std::array<Exchange, 2> exchanges;
  static std::array<uint8_t, kMostThreads> turns;
  return exchanges[turns[threadIdx.x] ^= 1];
}

void Unpack(uint32_t word, float* two) {
  two[0] = __half2float({static_cast<uint16_t>(word)});
  two[1] = __half2float({static_cast<uint16_t>(word >> 16)});
}

void CheckAligned(const void* address) {
  if (reinterpret_cast<uintptr_t>(address) % kVectorBytes == 0) return;
  std::fputs("ldmatrix and cp.async need addresses that are multiples of 16\n", stderr);
  std::abort();
}

struct Copy {
  void* to;
  const void* from;
};
std::array<std::vector<Copy>, kMostThreads> copies;

}  // namespace

void LoadMatrices(const void* row, uint32_t (&words)[4]) {
  CheckAligned(row);
  const unsigned place = threadIdx.x % kWarp;
  Exchange& exchange = NextExchange();
  exchange.rows[place] = row;
  __syncwarp();
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    const auto* from = static_cast<const char*>(exchange.rows[8 * matrix + place / 4]);
    std::memcpy(&words[matrix], from + place % 4 * sizeof(uint32_t), sizeof(uint32_t));
  }
}

void MultiplyFragments(const uint32_t (&left)[4], const uint32_t (&right)[2], float (&sums)[4]) {
  const unsigned group = threadIdx.x % kWarp / 4;
  const unsigned pair = threadIdx.x % 4 * 2;
  Exchange& exchange = NextExchange();
  for (unsigned i = 0; i < 4; ++i) {
    Unpack(left[i], &exchange.left[group + i % 2 * 8][pair + i / 2 * 8]);
  }
  for (unsigned i = 0; i < 2; ++i) Unpack(right[i], &exchange.right[group][pair + i * 8]);
  __syncwarp();
  for (unsigned i = 0; i < 4; ++i) {
    float products[4] = {};
    for (unsigned inner = 0; inner < 16; inner += 4) {
      for (unsigned k = 0; k < 4; ++k) {
        products[k] +=
            exchange.left[group + i / 2 * 8][inner + k] * exchange.right[pair + i % 2][inner + k];
      }
    }
    sums[i] += (products[0] + products[1]) + (products[2] + products[3]);
  }
}

void StartCopy(void* to, const void* from) {
  CheckAligned(to);
  CheckAligned(from);
  std::memset(to, 0xff, kVectorBytes);
  copies[threadIdx.x].push_back({to, from});
}

void AwaitCopies() {
  for (const Copy& copy : copies[threadIdx.x]) std::memcpy(copy.to, copy.from, kVectorBytes);
  copies[threadIdx.x].clear();
}

}  // namespace cuda_emulator

float __shfl_xor_sync(unsigned threads, float value, int distance) {
  if (threads != ~0U) std::abort();
  const unsigned place = threadIdx.x % cuda_emulator::kWarp;
  float* const values = cuda_emulator::NextExchange().values;
  values[place] = value;
  __syncwarp();
  return values[place ^ distance];
}
