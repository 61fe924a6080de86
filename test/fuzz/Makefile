# Builds the libFuzzer program, from the repository's root: make -f test/fuzz/Makefile BUILD=build/release
# The readers are compiled with coverage and sanitizers. What else they call comes from BUILD's library.

BUILD ?= build/release
CLANG ?= clang++-19
OUT := $(BUILD)/libfuzzer
SANITIZE := address,signed-integer-overflow,integer-divide-by-zero,shift,float-cast-overflow
FOLDERS := front graph impl steps sweep target winograd
SOURCES := $(FOLDERS:%=$(OUT)/%.cc) src/cli/npy.cc test/fuzz/readers.cc test/fuzz/libfuzzer_entry.cc
OBJECTS := $(SOURCES:%.cc=$(OUT)/%.o)

$(OUT)/fuzzer: $(OBJECTS) $(BUILD)/libkirsch_core.a
	$(CLANG) -fsanitize=fuzzer,$(SANITIZE) $^ -lfmt -lhwloc -o $@

# As one unit, a folder compiles several times as fast.
.SECONDEXPANSION:
$(FOLDERS:%=$(OUT)/%.cc): $(OUT)/%.cc: $$(wildcard src/$$*/*.cc)
	@mkdir -p $(@D)
	printf '#include "%s"\n' $^ >$@

$(OUT)/%.o: %.cc
	@mkdir -p $(@D)
	$(CLANG) -std=c++20 -O1 -gline-tables-only -fsanitize=fuzzer-no-link,$(SANITIZE) \
	    -fno-sanitize-recover=all -Wno-deprecated-declarations -MMD -MP -I. -Iinclude -Isrc -Itest -I$(BUILD)/generated \
	    -DKIRSCH_SOURCE_DIR='"$(CURDIR)"' -c $< -o $@

-include $(OBJECTS:.o=.d)
