UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
TOOLS := $(patsubst %.c,$(BUILD)/%,$(filter-out %.bpf.c,$(wildcard tests/bench/*.c)))
TOOL_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/bench/*.bpf.c))
ISOLATED := BUILD=$(BUILD) PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests tests/isolate
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: test demo bench test-programs unit e2e sanitized

test:
	packaging/install-deps build demo test
	$(MAKE) $(JOBS) test-programs
	$(MAKE) unit e2e

demo:
	packaging/install-deps build demo
	$(MAKE) $(JOBS) all $(BUILD)/tests/bench/flood
	$(ISOLATED) $(PYTHON) tests/demo.py

# make bench ONLY="lookup load" runs tests/bench/lookup.py and tests/bench/load.py.
ONLY ?= $(basename $(notdir $(wildcard tests/bench/*.py)))
bench:
	packaging/install-deps build demo test bench
	$(MAKE) $(JOBS) all $(TOOLS) $(TOOL_OBJECTS)
	for name in $(ONLY); do $(ISOLATED) $(PYTHON) -P tests/bench/$$name.py || exit; done

test-programs: all $(UNIT_TESTS) $(TOOLS) $(TOOL_OBJECTS)

unit: $(UNIT_TESTS)
	for program in $^; do $(ISOLATED) $$program || exit; done

# make e2e PYTEST="tests/e2e/test_cli.py -k plan" runs some of them.
PYTEST ?= tests/e2e
e2e: all $(TOOLS) $(TOOL_OBJECTS)
	$(ISOLATED) $(PYTHON) -m pytest -q $(PYTEST)

sanitized:
	$(MAKE) $(JOBS) BUILD=$(BUILD)/sanitized CFLAGS="$(SANITIZE)" test-programs
	$(MAKE) BUILD=$(BUILD)/sanitized CFLAGS="$(SANITIZE)" unit e2e

$(BUILD)/tests/%.o: USER_FLAGS += -Itests/unit -DBG_BUILD='"$(BUILD)"'

$(BUILD)/tests/support.a: $(call objects,$(wildcard tests/unit/support/*.c))
	rm -f $@ && $(AR) qcs $@ $^

$(UNIT_TESTS): %: %.o $(BUILD)/tests/support.a $(BUILD)/core.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

$(TOOLS): %: %.o $(BUILD)/core.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) $(TOOL_LIBS)
