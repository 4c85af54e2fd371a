// __syncthreads and __syncwarp: each thread of a block that uses them runs on a stack of its own.

// The checked longjmp refuses to change stacks, and swapcontext makes a system call at each switch.
#undef _FORTIFY_SOURCE

#include <cuda_runtime.h>
#include <ucontext.h>

#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <deque>

namespace {

constexpr size_t kStackBytes = size_t{128} << 10;
constexpr unsigned kWarp = 32;

enum class Stop { kEnd, kBlockBarrier, kWarpBarrier };

struct Fiber {
  std::vector<char> stack = std::vector<char>(kStackBytes);
  std::jmp_buf place;
  bool started = false;
  Stop stop = Stop::kEnd;
};

std::deque<Fiber> fibers;
std::jmp_buf scheduler;
Fiber* running = nullptr;
const std::function<void()>* kernel = nullptr;

[[noreturn]] void ReportDivergence() {
  std::fputs("only some threads of a block or a warp reached a barrier\n", stderr);
  std::abort();
}

void Yield(Stop stop) {
  if (running == nullptr) ReportDivergence();
  running->stop = stop;
  if (_setjmp(running->place) == 0) _longjmp(scheduler, 1);
}

void RunKernels() {
  while (true) {
    (*kernel)();
    Yield(Stop::kEnd);
  }
}

void Enter(Fiber& fiber) {
  if (fiber.started) _longjmp(fiber.place, 1);
  fiber.started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fiber.stack.data();
  context.uc_stack.ss_size = fiber.stack.size();
  makecontext(&context, RunKernels, 0);
  setcontext(&context);
}

// Runs the thread of threadIdx up to its next barrier, or to its end.
Stop Advance() {
  running = &fibers[threadIdx.x];
  if (_setjmp(scheduler) == 0) Enter(*running);
  running = nullptr;
  return fibers[threadIdx.x].stop;
}

// Takes a warp whose last thread has come to `stop` up to the block's next barrier, or to its end.
Stop FinishWarp(Stop stop) {
  const unsigned last = threadIdx.x;
  while (true) {
    while (threadIdx.x % kWarp > 0) {
      --threadIdx.x;
      if (Advance() != stop) ReportDivergence();
    }
    if (stop != Stop::kWarpBarrier) return stop;
    threadIdx.x = last;
    stop = Advance();
  }
}

}  // namespace

void __syncthreads() { Yield(Stop::kBlockBarrier); }
void __syncwarp() { Yield(Stop::kWarpBarrier); }

void cuda_emulator::RunBlock(const std::function<void()>& thread) {
  if (fibers.size() < blockDim.x) fibers.resize(blockDim.x);
  kernel = &thread;
  threadIdx.x = blockDim.x - 1;
  Stop stop = Advance();
  if (stop == Stop::kEnd) {
    while (threadIdx.x-- > 0) thread();
    return;
  }
  while (true) {
    stop = FinishWarp(stop);
    while (threadIdx.x-- > 0) {
      if (FinishWarp(Advance()) != stop) ReportDivergence();
    }
    if (stop == Stop::kEnd) return;
    threadIdx.x = blockDim.x - 1;
    stop = Advance();
  }
}
