# Targets: all, test, test-gpu, test-slurm, test-sanitized, fuzz, lint, bench, demo, install, uninstall,
# deb, clean.
# Settings: BUILD (output folder), PREFIX, DESTDIR, CUDA_ARCHS, CXXFLAGS, LDFLAGS, and, to leave a
# library out, CUDA=0, CUDNN=0, NCCL=0 and MPI=0.

BUILD ?= build
PREFIX ?= /usr/local
NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
CUDA ?= $(if $(NVCC),1,0)
MPI ?= $(shell pkg-config --exists ompi-c 2>/dev/null && echo 1 || echo 0)
CUDA_ARCHS ?= 80 90
CXXFLAGS ?= -O2
JOBS ?= $(shell nproc)

include src/layers.mk

# AVX2 and BMI2 are the floor; wider vectors are chosen at run time.
ARCH_FLAGS := -march=x86-64-v3 -mpclmul -maes
WARNINGS := -Wall -Wextra -Wshadow -Werror
INCLUDES := -Isrc -I$(BUILD)/include
TEST_INCLUDES := -Itests
HONE_CXXFLAGS := -std=c++20 $(ARCH_FLAGS) -fno-math-errno -ffunction-sections $(WARNINGS) $(INCLUDES)
# nvcc names unnamed namespaces, after which g++ warns wrongly of their members' linkage.
NVCC_FLAGS := -std=c++20 -O2 --expt-relaxed-constexpr -Werror all-warnings \
  -Xcompiler -Wall,-Wextra,-Werror,-Wno-unknown-pragmas,-Wno-subobject-linkage $(INCLUDES) \
  $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
  -gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))

# With --as-needed and static archives, a tool loads only the libraries that it calls. The large ones
# are not linked at all: see src/base/shared_library.h.
HONE_LDFLAGS := -pthread -Wl,--as-needed -Wl,--gc-sections
LIBRARIES := -l:libboost_program_options.a -lfmt -ltbb -larchive -ldeflate -lz -lzstd -lcsv -lxxhash -lhwy \
  -lsentencepiece_train -lsentencepiece -lutf8proc -ldl
ifeq ($(MPI),1)
MPI_INCLUDES := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags-only-I ompi-c))
MPI_LIBRARY := $(wildcard $(shell pkg-config --variable=libdir ompi-c)/libmpi.so.40)
LIBRARIES += $(if $(MPI_LIBRARY),-Xlinker -rpath=$(dir $(MPI_LIBRARY)))
else
LEFT_OUT += src/cluster/mpi_%
endif
ifeq ($(CUDA),1)
CUDA_LIB := $(realpath $(dir $(realpath $(NVCC)))../lib64)
have_library = $(if $(wildcard $(CUDA_LIB)/lib$(1).so /usr/lib/*/lib$(1).so /usr/lib64/lib$(1).so),1,0)
CUDNN ?= $(call have_library,cudnn)
NCCL ?= $(call have_library,nccl)
CUDA_LIBRARIES := $(if $(CUDA_LIB),-L$(CUDA_LIB) -Xlinker -rpath=$(CUDA_LIB)) -lcudart_static -ldl -lrt
LEFT_OUT += $(if $(filter 1,$(CUDNN)),%/without_cudnn.cu,%/with_cudnn.cu) \
  $(if $(filter 1,$(NCCL)),,%/nccl_exchange.cu)
endif

objects = $(patsubst %,$(BUILD)/obj/%.o,$(1))
host_sources = $(filter-out $(LEFT_OUT),$(wildcard src/$(1)/*.cc src/$(1)/cpu/*.cc))
cuda_sources = $(if $(filter 1,$(CUDA)),$(filter-out $(LEFT_OUT),$(wildcard src/$(1)/cuda/*.cu)))
archives = $(patsubst %,$(BUILD)/lib/lib%.a,$(1) $(USES.$(1)))
# Data tools and the tests of low layers need not wait for the whole suite to compile.
top_layer = $(or $(filter $(1),$(LAYERS)),$(TOP_LAYER.$(firstword $(subst -, ,$(subst _, ,$(1))))),tasks)
TOP_LAYER.binpack := binpack
TOP_LAYER.engine := chess
TOP_LAYER.nnue := nnue
TOP_LAYER.kge := kge
TOP_LAYER.policy := policy
TOP_LAYER.egs := kaldi
TOP_LAYER.games := games
TOP_LAYER.commentary := commentary
link = $(CXX) $(HONE_LDFLAGS) $(LDFLAGS) -o $@ -Wl,--start-group $(filter %.o %.a,$^) -Wl,--end-group $(1) $(LIBRARIES)

TOOLS := $(patsubst tools/%.cc,$(BUILD)/bin/%,$(wildcard tools/*.cc))
CONFIG := $(BUILD)/include/base/build_config.h

.PHONY: all clean lint lint-flags layers test test-gpu test-slurm demo bench FORCE
.SECONDEXPANSION:
.DELETE_ON_ERROR:

all: $(TOOLS)

include tests/tests.mk
include tests/sanitizers.mk
include packaging/packaging.mk

# Named, so that make neither deletes them as intermediate files nor passes over a missing one.
$(call objects,$(wildcard tools/*.cc tests/*/*.cc) $(foreach layer,$(LAYERS),$(call host_sources,$(layer)) $(call cuda_sources,$(layer)))):
$(LAYERS:%=$(BUILD)/lib/lib%.a):

# These install what they lack, then build in parallel.
test test-gpu bench:
	@scripts/install-deps.sh build test
	@$(MAKE) --no-print-directory -j$(JOBS) run-$@

test-slurm:
	@scripts/install-deps.sh build slurm
	@$(MAKE) --no-print-directory -j$(JOBS) all
	@BUILD=$(BUILD) tests/slurm/check.sh

demo:
	@scripts/install-deps.sh build demo
	@$(MAKE) --no-print-directory -j$(JOBS) all
	PATH="$(abspath $(BUILD)/bin):$$PATH" egs/nnue/run.sh --config=egs/nnue/conf/demo.recipe --dir=$(BUILD)/demo

lint:
	BUILD=$(BUILD) scripts/lint.sh

lint-flags: $(CONFIG)
	@echo -std=c++20 $(ARCH_FLAGS) $(INCLUDES) $(MPI_INCLUDES) $(TEST_INCLUDES) $(EMULATOR_FLAGS)

layers:
	@$(foreach layer,$(LAYERS),echo $(layer) $(USES.$(layer));)

clean:
	rm -rf $(BUILD)

built_with = 'namespace hone { inline constexpr bool kBuiltWith$(1) = $(if $(filter 1,$(2)),true,false); }'

# Rewritten only when its text changes, so that only a change of settings recompiles.
$(CONFIG): FORCE
	@mkdir -p $(@D)
	@printf '%s\n' '#pragma once' '// $(CXX) $(CXXFLAGS) $(CUDA_ARCHS)$(if $(filter 0,$(CUDNN)), no cuDNN)' \
	  $(call built_with,Cuda,$(CUDA)) $(call built_with,Nccl,$(CUDA)$(NCCL:1=)) $(call built_with,Mpi,$(MPI)) >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(BUILD)/obj/src/cluster/%.o: EXTRA_FLAGS := $(MPI_INCLUDES) -fopenmp-simd

$(BUILD)/obj/%.cc.o: %.cc $(CONFIG)
	@mkdir -p $(@D)
	@echo "CXX  $<"
	@$(CXX) $(HONE_CXXFLAGS) $(CXXFLAGS) $(EXTRA_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.cu.o: %.cu $(CONFIG)
	@mkdir -p $(@D)
	@echo "NVCC $<"
	@$(NVCC) $(NVCC_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/lib/lib%.a: $$(call objects,$$(call host_sources,$$*) $$(call cuda_sources,$$*)) src/%
	@mkdir -p $(@D)
	@rm -f $@ && ar qcs $@ $(filter %.o,$^)

$(BUILD)/bin/%: $(BUILD)/obj/tools/%.cc.o $$(call archives,$$(call top_layer,$$*))
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(call link,$(CUDA_LIBRARIES))

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
