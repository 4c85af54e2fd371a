# Each folder of tests/ with *_test.cc files is one program in $(BUILD)/tests.
SUITES := $(sort $(patsubst tests/%/,%,$(dir $(wildcard tests/*/*_test.cc))))
TESTS := $(SUITES:%=$(BUILD)/tests/%)
BENCHMARKS := $(patsubst tests/bench/%.cc,$(BUILD)/bench/%,$(wildcard tests/bench/*.cc))
TEST_SUPPORT := $(BUILD)/lib/test-support.a

.PHONY: run-test run-test-gpu run-bench

run-test: $(TOOLS) $(TESTS)
	@tests/run.sh $(TESTS)

run-test-gpu: $(TOOLS) $(TESTS)
	@HONE_REQUIRE_GPU=1 GTEST_FILTER='*Gpu*' tests/run.sh $(TESTS)

run-bench: $(TOOLS) $(BENCHMARKS)
	@BUILD=$(BUILD) tests/bench/run.sh

$(BUILD)/obj/tests/%.o: EXTRA_FLAGS := $(TEST_INCLUDES)
$(BUILD)/obj/tests/%_test.cc.o: EXTRA_FLAGS := $(TEST_INCLUDES) -O1

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.cc))
	@mkdir -p $(@D)
	@rm -f $@ && ar qcs $@ $^

$(BUILD)/tests/%: $$(call objects,$$(wildcard tests/$$*/*.cc)) $(TEST_SUPPORT) \
    $$(call archives,$$(call top_layer,$$*))
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(call link,-lgtest_main -lgtest $(CUDA_LIBRARIES))

$(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.cc.o $(TEST_SUPPORT) $$(call archives,$$(call top_layer,$$*))
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(call link,$(CUDA_LIBRARIES))
