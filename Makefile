VERSION = 0.1.0

PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
BUILD ?= build

# In a cross-build CC and PKG_CONFIG serve the target, and these the programs that the build runs.
TARGET := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
ifeq ($(TARGET),$(shell uname -m))
CC_FOR_BUILD ?= $(CC)
PKG_CONFIG_FOR_BUILD ?= $(PKG_CONFIG)
else
CC_FOR_BUILD ?= cc
PKG_CONFIG_FOR_BUILD ?= env -u PKG_CONFIG_PATH -u PKG_CONFIG_LIBDIR -u PKG_CONFIG_SYSROOT_DIR pkg-config
endif

PACKAGES = inih jansson libmd libnl-3.0
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wundef \
	-Wwrite-strings -Wvla -Wno-missing-field-initializers
DIALECT = -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -DTARGET='"$(TARGET)"' -iquote .
SBX_CPPFLAGS := $(DIALECT) -iquote $(BUILD) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))) $(CPPFLAGS)
SBX_CFLAGS = $(WARNINGS) $(if $(WERROR),-Werror) -fPIE -fstack-protector-strong -pthread \
	$(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2) \
	$(CFLAGS)
SBX_LDFLAGS = -pie -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS)
# The small libraries are linked in if the host has their archives, since loading them slows
# every start. STATIC=0 or 1 decides. glibc never is: it loads the host's name services.
ARCHIVES := $(filter-out -lpthread -lm -ldl,$(shell $(PKG_CONFIG) --static --libs $(PACKAGES)))
MISSING_ARCHIVES = $(filter-out /%,$(foreach name,$(patsubst -l%,lib%.a,$(filter -l%,$(ARCHIVES))),\
	$(shell $(CC) -print-file-name=$(name))))
ifeq ($(or $(STATIC),$(if $(MISSING_ARCHIVES),0,1)),1)
LIBS := -Wl,-Bstatic $(ARCHIVES) -Wl,-Bdynamic
else
LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES))
endif

# A file named *.gen.c is a program run at build time; its output is $(BUILD)/*.inc.
GENERATORS = $(wildcard */*.gen.c)
GENERATED = $(GENERATORS:%.gen.c=$(BUILD)/%.inc) $(BUILD)/profiles.inc $(BUILD)/shim/git.inc \
	$(BUILD)/shim/preload.so.inc $(patsubst %,$(BUILD)/%.inc,$(wildcard data/*.in data/*.words))
FOLDERS = cmd work run fs net host confine policy git state base
LIBRARY := $(filter-out sbx.c $(GENERATORS),$(sort $(wildcard *.c) $(shell find $(FOLDERS) -name '*.c')))
OBJECTS = $(LIBRARY:%.c=$(BUILD)/%.o)
# Programs beside the product: unit tests, and tools for the tests and the benchmarks.
TEST_PROGRAMS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c tests/tools/*.c))
BENCH_PROGRAMS = $(patsubst %.c,$(BUILD)/%,$(wildcard bench/*.c))
FUZZERS = $(patsubst %.c,$(BUILD)/%,$(filter-out %/fuzz.c,$(wildcard tests/fuzz/*.c)))
UNIT_TESTS = $(filter $(BUILD)/tests/unit/%,$(TEST_PROGRAMS))
test_files = $(patsubst tests/%.bats,%,$(wildcard $(1:%=tests/%.bats)))

C_FILES := $(sort $(wildcard *.[ch]) $(shell find $(FOLDERS) shim tests bench -name '*.[ch]'))
SCRIPTS = $(shell grep -rlIE '^.!/(usr/)?bin/(env )?(sh|bash|bats)' .ci bootstrap tools tests bench \
	packaging)

all: sbx

sbx: $(BUILD)/sbx
	cp -f $< $@

$(BUILD)/sbx: $(BUILD)/sbx.o $(OBJECTS) $(EXTRA_OBJECTS) $(if $(STATIC),$(BUILD)/static-$(STATIC))
	@rm -f $(filter-out $^,$(BUILD)/static-0 $(BUILD)/static-1)
	$(CC) $(SBX_CFLAGS) $(SBX_LDFLAGS) -o $@ $(filter %.o,$^) $(LIBS)

# Naming STATIC links again if need be. Leaving it out does not, so that 'make install' keeps it.
$(BUILD)/static-0 $(BUILD)/static-1:
	@mkdir -p $(@D)
	@touch $@

$(BUILD)/%.o: %.c Makefile | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(SBX_CPPFLAGS) $(SBX_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/%.inc: %.gen.c
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) $(DIALECT) $(WARNINGS) $(if $(WERROR),-Werror) -MMD -MP -MT $@ -MF $(@:.inc=.d) \
		-o $(@:.inc=.gen) $< $(shell $(PKG_CONFIG_FOR_BUILD) --cflags --libs libseccomp)
	$(@:.inc=.gen) >$@

# The default profile is kept in parts, one for each topic.
$(BUILD)/default.ini: profiles/default $(sort $(wildcard profiles/default/*.ini))
	@mkdir -p $(@D)
	awk 'FNR == 1 && NR > 1 { print "" } 1' $(filter %.ini,$^) >$@

$(BUILD)/profiles.inc: tools/embed profiles $(BUILD)/default.ini $(sort $(wildcard profiles/*.ini))
	tools/embed $(filter %.ini,$^) >$@

# Git's shim and its library run inside the sandbox, and sbx carries their bytes. They take none of
# CFLAGS, which may ask for a sanitizer.
SHIM_CC = $(CC) $(DIALECT) $(WARNINGS) $(if $(WERROR),-Werror) -Os -s -U_FORTIFY_SOURCE \
	-fno-stack-protector -Wl,-z,noseparate-code
$(BUILD)/shim/git: shim/git.c shim/protocol.h
	@mkdir -p $(@D)
	$(SHIM_CC) $(if $(filter x86_64,$(TARGET)),-ffreestanding -nostdlib -static) -o $@ $<

$(BUILD)/shim/preload.so: shim/preload.c shim/protocol.h
	@mkdir -p $(@D)
	$(SHIM_CC) -fPIC -shared -o $@ $<

$(BUILD)/shim/git.inc $(BUILD)/shim/preload.so.inc: %.inc: %
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

# data/ has what sbx knows of other tools whatever the profiles say. A template becomes its bytes, and
# a list a string for each word.
$(BUILD)/data/%.in.inc: data/%.in
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

$(BUILD)/data/%.words.inc: data/%.words
	@mkdir -p $(@D)
	sed '/^#/d; s/[^ ][^ ]*/"&",/g' $< >$@

$(BUILD)/libsbx.a: $(OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/tests/unit/seccomp: LIBS += -Wl,--wrap=syscall $(shell $(PKG_CONFIG) --libs libseccomp)
$(BUILD)/tests/fuzz/gateway: LIBS += -Wl,--wrap=socket,--wrap=connect,--wrap=epoll_wait,--wrap=clock_gettime

$(TEST_PROGRAMS) $(BENCH_PROGRAMS): %: %.o $(BUILD)/libsbx.a
	$(CC) $(SBX_CFLAGS) $(SBX_LDFLAGS) -o $@ $^ $(LIBS)

$(FUZZERS): %: %.o $(BUILD)/tests/fuzz/fuzz.o $(BUILD)/libsbx.a
	$(CC) $(SBX_CFLAGS) $(SBX_LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS) \
		-Wl,--wrap=say,--wrap=note,--wrap=die,--wrap=die_errno

test-programs: sbx $(TEST_PROGRAMS)

# TESTS names the files to run, for example TESTS='git unit'.
test: test-programs
	tests/run $(TESTS)

# The tests that depend most on git, or TESTS, with a git that has reftable.
test-new-git: test-programs
	tests/fetch-git
	NEW_GIT=build/new-git tests/run $(or $(TESTS),$(call test_files,git* guarded-vouch* review* worktree*))

# The real coding agents, installed from npm. AGENTS picks some, for example AGENTS=claude.
AGENTS ?= claude codex copilot gemini opencode pi qwen
test-agents: test-programs
	tests/agents/fetch $(AGENTS)
	tests/run $(call test_files,$(AGENTS:%=agents/%*))

# Everyday tasks with real tools, outside and inside. COMPAT has arguments, for example COMPAT=--quick.
test-compat: sbx
	tests/compat/run $(COMPAT)

# The core of the tests, or TESTS, on older kernels under qemu. KERNELS names the series.
test-kernels: test-programs
	tests/vm/run $(TESTS)

# BENCH names the benchmarks to run, for example BENCH=startup; PEERS, a folder with other sandboxes.
bench: sbx $(BENCH_PROGRAMS)
	bench/run $(BENCH)

fuzzers: $(FUZZERS)
unit-tests: $(UNIT_TESTS)

# One build under AddressSanitizer and UndefinedBehaviorSanitizer serves the next two targets. It is
# not fortified, since the fortified functions would bypass the sanitizers' own.
SANITIZED = BUILD=$(BUILD)/fuzz CC=clang CPPFLAGS=-U_FORTIFY_SOURCE \
	CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

fuzz-programs:
	$(MAKE) $(SANITIZED) fuzzers

# Each fuzzer runs for FUZZ_SECONDS. FUZZ picks some, for example FUZZ='dns http'.
fuzz: fuzz-programs
	tests/fuzz/run $(BUILD)/fuzz/tests/fuzz $(FUZZ_SECONDS)

# The unit, network and guard tests, or TESTS.
test-sanitized: test-programs
	$(MAKE) $(SANITIZED) EXTRA_OBJECTS=$(BUILD)/fuzz/tests/sanitized/reports.o \
		LDFLAGS=-Wl,--wrap=__asan_handle_no_return,--wrap=setrlimit $(BUILD)/fuzz/sbx
	$(MAKE) $(SANITIZED) unit-tests
	SANITIZED=$(BUILD)/fuzz tests/run $(or $(TESTS),unit sanitized/reports \
		$(call test_files,net relay inspect secret provider gateway approvals guard* quarantine))

lint: $(patsubst %.c,$(BUILD)/%.tidy,$(filter %.c,$(C_FILES)))
	clang-format --dry-run --Werror $(C_FILES)
	tools/check-includes
	tools/check-products
	shellcheck -x $(SCRIPTS) $(wildcard tests/*.bash tests/*/*.bash tests/*/*/*.bash bench/*.bash \
		packaging/*.bash packaging/*/*.bash)
	mandoc -Tlint -Wwarning man/*.[1-8]

$(BUILD)/%.tidy: %.c .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	@clang $(SBX_CPPFLAGS) -MM -MP -MT $@ -MF $@.d $<
	clang-tidy --quiet $< -- $(SBX_CPPFLAGS) $(WARNINGS) 2>/dev/null
	@touch $@

format:
	clang-format -i $(C_FILES)

clean:
	rm -rf $(BUILD) sbx

include packaging/install.mk
-include $(wildcard $(patsubst %.c,$(BUILD)/%.d,$(filter %.c,$(C_FILES))) $(GENERATORS:%.gen.c=$(BUILD)/%.d))
-include $(wildcard $(patsubst %.c,$(BUILD)/%.tidy.d,$(filter %.c,$(C_FILES))))

.PHONY: all test test-agents test-compat test-kernels test-new-git test-programs test-sanitized unit-tests \
	bench fuzz fuzz-programs fuzzers lint format clean
.DELETE_ON_ERROR:
.SECONDARY: $(GENERATED)
