# Builds under sanitizers, each in a folder of its own within BUILD.

# `make test-sanitized` runs SANITIZED_SUITES under SANITIZER: thread, or address,undefined.
SANITIZER ?= thread
SANITIZED_SUITES ?= $(filter-out cli fuzz,$(SUITES))
SANITIZED_BUILD = $(BUILD)/sanitized

# `make fuzz` runs each of FUZZ_TARGETS, or all, for FUZZ_SECONDS under ASan and UBSan.
FUZZ_SECONDS ?= 60
FUZZ_CXX ?= clang++-19
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
  -D_GLIBCXX_ASSERTIONS

# Sanitised kernels compile slowly, so of the upper layers only these files are built.
PARSER_SOURCES := $(foreach layer,base io chess binpack games kaldi compute nnet,$(call host_sources,$(layer))) \
  $(patsubst %,src/%.cc,\
    $(addprefix optim/,layout optimizer_options running_average schedule_options) \
    $(addprefix train/,checkpoint checkpoint_folder cluster_options run_plan trainer_options) \
    $(addprefix nnue/,architecture bullet_file engine_eval engine_file engine_scores file_layout leb128 \
      net_reader permute quantise relations stockfish_file) \
    $(addprefix kge/,architecture columns graph graph_file graph_folder graph_reader id_files line_reader \
      model_graph name_table named_model ntriples prepare query_index query_reader query_type row_reader seeded_split \
      triple_table) \
    $(addprefix speech/,architecture model_tensors) $(addprefix policy/,architecture position_line) \
    $(addprefix commentary/,architecture chunk decoder_shape move_planes plain_text vocabulary \
      vocabulary_training)) \
  $(patsubst %,tests/support/%.cc,policy_games random_nets testing)
PARSERS := $(BUILD)/lib/parsers.a

.PHONY: fuzz test-sanitized

test-sanitized:
	@scripts/install-deps.sh build test
	@$(MAKE) --no-print-directory -j$(JOBS) BUILD=$(SANITIZED_BUILD) CUDA=0 MPI=0 WARNINGS=-w \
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

$(PARSERS): $(call objects,$(PARSER_SOURCES))
	@mkdir -p $(@D)
	@rm -f $@ && ar qcs $@ $^

$(BUILD)/fuzzer: $(call objects,$(filter-out %_test.cc,$(wildcard tests/fuzz/*.cc))) $(PARSERS)
	@echo "LINK $@"
	@$(call link,$(CXXFLAGS) -fsanitize=fuzzer -lgtest)
