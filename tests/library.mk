$(BUILD)/tests/bench/library: TOOL_LIBS = -lbloom
