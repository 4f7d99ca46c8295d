.PHONY: package-test

package-test: deb $(GUEST)/linux-6.1/vmlinuz
	$(ISOLATED) $(PYTHON) -m pytest -q tests/package
