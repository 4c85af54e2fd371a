# Builds under sanitizers, each in a folder of its own within BUILD.

# `make test-sanitized` runs SANITIZED_SUITES under SANITIZER: thread, or address,undefined.
SANITIZER ?= thread
SANITIZED_SUITES ?= $(filter-out cli fuzz,$(SUITES))
SANITIZED_BUILD = $(BUILD)/sanitized
# Open MPI leaks, which AddressSanitizer would report.
SANITIZED_MPI = $(if $(filter thread,$(SANITIZER)),$(MPI),0)

# `make fuzz` runs each of FUZZ_TARGETS, or all, for FUZZ_SECONDS under ASan and UBSan.
FUZZ_SECONDS ?= 60
FUZZ_CXX ?= clang++-19
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
  -D_GLIBCXX_ASSERTIONS

.PHONY: fuzz test-sanitized

test-sanitized:
	@scripts/install-deps.sh build test
	@$(MAKE) --no-print-directory -j$(JOBS) BUILD=$(SANITIZED_BUILD) CUDA=0 MPI=$(SANITIZED_MPI) WARNINGS=-w \
	  CXXFLAGS='-O1 -g1 -fsanitize=$(SANITIZER) -fno-sanitize-recover=all' LDFLAGS=-fsanitize=$(SANITIZER) \
	  all $(SANITIZED_SUITES:%=$(SANITIZED_BUILD)/tests/%)
	@TSAN_OPTIONS=suppressions=$(abspath tests/thread-sanitizer.txt) \
	  tests/run.sh $(SANITIZED_SUITES:%=$(SANITIZED_BUILD)/tests/%)

# This file holds oneTBB's inline code, which is ordered by a library that ThreadSanitizer cannot see.
$(BUILD)/obj/src/base/threads.cc.o: EXTRA_FLAGS := -fno-sanitize=thread

fuzz:
	@scripts/install-deps.sh build test fuzz
	@$(MAKE) --no-print-directory -j$(JOBS) BUILD=$(BUILD)/fuzz CUDA=0 MPI=0 CXX='$(FUZZ_CXX)' \
	  CXXFLAGS='$(FUZZ_FLAGS)' WARNINGS=-w $(BUILD)/fuzz/fuzzer
	@tests/fuzz/run.sh $(BUILD)/fuzz/fuzzer $(FUZZ_SECONDS) $(FUZZ_TARGETS)

$(BUILD)/fuzzer: $(call objects,$(filter-out %_test.cc,$(wildcard tests/fuzz/*.cc))) $(TEST_SUPPORT) \
  $(LAYERS:%=$(BUILD)/lib/lib%.a)
	@echo "LINK $@"
	@$(call link,$(CXXFLAGS) -fsanitize=fuzzer -lgtest)
