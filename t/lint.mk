# make lint                    every linter on all the code; FILES='src/base/*' picks some
# make format                  lay out the C files as the lint wants them

.PHONY: lint format lint-format lint-tidy lint-shell lint-python lint-manuals

FILES := $(shell find src third_party bench t man .ci -type f -not -name '*.pyc')
LINTED := $(wildcard $(FILES))
C_FILES := $(filter %.c %.h %.cpp,$(LINTED))
SCRIPTS = $(sort $(filter %.sh %.bash,$(LINTED)) \
	$(shell awk 'FNR == 1 && /^#!.*sh$$/ { print FILENAME } { nextfile }' $(LINTED)))
PYTHON_FILES := $(filter %.py,$(LINTED))

# The shell's is one long job, so it starts early.
lint: lint-format lint-shell lint-tidy lint-python lint-manuals

format:
	clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run --Werror $(C_FILES) </dev/null

# A stamp for each file, so that only what has changed is analysed again.
lint-tidy: $(patsubst %,build/lint/%.ok,$(filter %.c,$(C_FILES)))

build/lint/%.ok: % .clang-tidy | $(API_HEADERS)
	$(call step,TIDY) $(CC) $(LANGUAGE) -It -MM -MP -MT $@ -MF $@.d $< && \
	{ clang-tidy --quiet $< -- $(LANGUAGE) -It -Xclang -analyzer-config -Xclang max-nodes=10000 \
		>$@.log 2>&1 || { cat $@.log; false; }; } && touch $@

-include $(shell find build/lint -name '*.d' 2>/dev/null)

lint-shell:
	$(if $(SCRIPTS),@shellcheck $(SCRIPTS))

# Each folder is a program of its own, so mypy takes one at a time.
lint-python:
	$(if $(PYTHON_FILES),@flake8 --max-line-length 100 $(PYTHON_FILES))
	@set -e; for folder in $(sort $(dir $(filter-out t/%,$(PYTHON_FILES)))); do \
		mypy --strict --no-error-summary --cache-dir build/lint/mypy $$folder*.py; done

lint-manuals: $(API_MANUALS)
	@mandoc -T lint -W warning $(MANUALS)
