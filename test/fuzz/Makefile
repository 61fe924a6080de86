# Builds the libFuzzer program, from the repository's root: make -f test/fuzz/Makefile BUILD=build/release
# The readers are compiled with coverage and sanitizers. What else they call comes from BUILD's library.

BUILD ?= build/release
CLANG ?= clang++-19
OUT := $(BUILD)/libfuzzer
SANITIZE := address,undefined
SOURCES := $(wildcard src/front/*.cc) src/impl/chain.cc src/cli/npy.cc src/store/target_file.cc \
           test/fuzz/readers.cc test/fuzz/libfuzzer_entry.cc
OBJECTS := $(SOURCES:%.cc=$(OUT)/%.o)

$(OUT)/fuzzer: $(OBJECTS) $(BUILD)/libkirsch_core.a
	$(CLANG) -fsanitize=fuzzer,$(SANITIZE) $^ -lfmt -o $@

$(OUT)/%.o: %.cc
	@mkdir -p $(@D)
	$(CLANG) -std=c++20 -O1 -gline-tables-only -fsanitize=fuzzer-no-link,$(SANITIZE) -fno-sanitize=vptr \
	    -fno-sanitize-recover=all -MMD -MP -Iinclude -Isrc -Itest -DKIRSCH_SOURCE_DIR='"$(CURDIR)"' -c $< -o $@

-include $(OBJECTS:.o=.d)
