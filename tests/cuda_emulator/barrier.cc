// __syncthreads: each thread of a block that uses it runs on a stack of its own.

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

struct Fiber {
  std::vector<char> stack = std::vector<char>(kStackBytes);
  std::jmp_buf place;
  bool started = false;
  bool at_barrier = false;
};

std::deque<Fiber> fibers;
std::jmp_buf scheduler;
Fiber* running = nullptr;
const std::function<void()>* kernel = nullptr;

[[noreturn]] void ReportDivergence() {
  std::fputs("only some threads of a block reached __syncthreads\n", stderr);
  std::abort();
}

void Yield(bool at_barrier) {
  running->at_barrier = at_barrier;
  if (_setjmp(running->place) == 0) _longjmp(scheduler, 1);
}

void RunKernels() {
  while (true) {
    (*kernel)();
    Yield(false);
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

// Runs the thread of threadIdx up to its next barrier, or to its end, which gives false.
bool Advance() {
  running = &fibers[threadIdx.x];
  if (_setjmp(scheduler) == 0) Enter(*running);
  running = nullptr;
  return fibers[threadIdx.x].at_barrier;
}

}  // namespace

void __syncthreads() {
  if (running == nullptr) ReportDivergence();
  Yield(true);
}

void cuda_emulator::RunBlock(const std::function<void()>& thread) {
  if (fibers.size() < blockDim.x) fibers.resize(blockDim.x);
  kernel = &thread;
  bool uses_barriers = false;
  bool at_barrier = true;
  while (at_barrier) {
    threadIdx.x = blockDim.x - 1;
    at_barrier = Advance();
    uses_barriers |= at_barrier;
    while (threadIdx.x-- > 0) {
      if (!uses_barriers) {
        thread();
      } else if (Advance() != at_barrier) {
        ReportDivergence();
      }
    }
  }
}
