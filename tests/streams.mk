VALKEY ?= $(abspath $(BUILD))/valkey/bin/valkey-server

.PHONY: valkey

e2e: $(BUILD)/clients/node_modules

$(BUILD)/clients/node_modules: tests/clients/package.json tests/clients/package-lock.json
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --silent --ignore-scripts --no-audit --no-fund && touch node_modules

# Debian 12 has no Valkey, so this needs micromamba, or VALKEY=/usr/bin/valkey-server.
valkey: $(VALKEY)
	REDIS_SERVER=$(VALKEY) $(MAKE) e2e PYTEST="tests/e2e/test_redis*.py"

$(VALKEY):
	@command -v micromamba >/dev/null || { echo "make valkey fetches Valkey from conda-forge, and" \
		"needs micromamba on the PATH; to test one that you have, give VALKEY=PATH" >&2; exit 2; }
	micromamba create -qy -p $(abspath $(BUILD))/valkey -c conda-forge valkey-server=9.1.0
