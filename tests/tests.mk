# Each folder of tests/ with *_test.cc files is one program in $(BUILD)/tests.
SUITES := $(sort $(patsubst tests/%/,%,$(dir $(wildcard tests/*/*_test.cc))))
TESTS := $(SUITES:%=$(BUILD)/tests/%)
BENCHMARKS := $(patsubst tests/bench/%.cc,$(BUILD)/bench/%,$(wildcard tests/bench/*.cc))
TEST_SUPPORT := $(BUILD)/lib/test-support.a

# Suites with device tests are linked again with the .cu files compiled for tests/cuda_emulator.
DEVICE_SUITES := $(sort $(patsubst tests/%/,%,$(dir $(shell grep -l ON_EVERY_DEVICE tests/*/*_test.cc))))
EMULATED_TESTS := $(if $(filter 1,$(CUDA)),$(DEVICE_SUITES:%=$(BUILD)/tests/%.emulated))
EMULATED_TOOL := $(BUILD)/tests/nnet-train-on-emulator
EMULATOR := $(call objects,$(wildcard tests/cuda_emulator/*.cc))
EMULATOR_FLAGS := -Itests/cuda_emulator -Wno-unknown-pragmas
emulated_objects = $(patsubst %,$(BUILD)/obj/%.emulated.o,$(foreach layer,$(1) $(USES.$(1)),$(call cuda_sources,$(layer))))

.PHONY: run-test run-test-gpu run-bench

run-test: $(TOOLS) $(TESTS) $(EMULATED_TESTS) $(if $(EMULATED_TESTS),$(EMULATED_TOOL))
	@tests/run.sh $(TESTS) $(EMULATED_TESTS)

# One script's failure must not hide the others' results.
run-test-gpu: $(TOOLS) $(TESTS) $(BENCHMARKS)
	@HONE_REQUIRE_GPU=1 GTEST_FILTER='*/Gpu*' tests/run.sh $(TESTS)
	@failed=; for check in tests/gpu/*.sh; do BUILD=$(BUILD) $$check || failed="$$failed $$check"; done; \
	  test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

run-bench: $(TOOLS) $(BENCHMARKS)
	@BUILD=$(BUILD) tests/bench/run.sh

$(BUILD)/obj/tests/%.o: EXTRA_FLAGS := $(TEST_INCLUDES)
$(BUILD)/obj/tests/%_test.cc.o: EXTRA_FLAGS := $(TEST_INCLUDES) -O1

$(EMULATOR): EXTRA_FLAGS := $(EMULATOR_FLAGS)

# A GPU faults on a vector access that is not aligned; so does this.
$(BUILD)/obj/%.cu.emulated.o: %.cu $(CONFIG)
	@mkdir -p $(@D)
	@echo "CXX  $<"
	@$(CXX) $(HONE_CXXFLAGS) -O2 $(EMULATOR_FLAGS) -fsanitize=alignment -fsanitize-undefined-trap-on-error \
	  -MMD -MP -x c++ -c $< -o $@

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.cc))
	@mkdir -p $(@D)
	@rm -f $@ && ar qcs $@ $^

suite_inputs = $(call objects,$(wildcard tests/$(1)/*.cc)) $(TEST_SUPPORT) $(call archives,io) $(call archives,$(call top_layer,$(1)))

$(EMULATED_TESTS): $(BUILD)/tests/%.emulated: $(EMULATOR) $$(call emulated_objects,$$(call top_layer,$$*)) $$(call suite_inputs,$$*)
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(call link,-lgtest_main -lgtest -lopenblas)

$(EMULATED_TOOL): $(call objects,tools/nnet-train.cc) $(EMULATOR) $(call emulated_objects,tasks) $(call archives,tasks)
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(call link,-lopenblas)

$(TESTS): $(BUILD)/tests/%: $$(call suite_inputs,$$*)
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(call link,-lgtest_main -lgtest $(CUDA_LIBRARIES))

$(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.cc.o $(TEST_SUPPORT) $$(call archives,$$(call top_layer,$$*))
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(call link,$(CUDA_LIBRARIES))

$(BUILD)/tests/fuzz: $(call archives,kge)
