# Every target sets up what it needs. PYTHON must be 3.14: ale-py has no build for 3.15 yet.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
NODE_BIN := node_modules/.bin
WEB := "src/rlxray/report/**/*.{js,css,ts}"

.PHONY: demo docs test lint format bench test-gpu test-rllib browser

demo: .venv/.plain
	$(BIN)/rlxray demo

# Threads that spin while they wait would starve the other test process.
test: .venv/.dev browser
	OMP_WAIT_POLICY=passive $(BIN)/pytest -n 2 --dist loadfile $(ARGS)

test-gpu: .venv/.dev
	$(BIN)/pytest -m gpu $(ARGS)

lint: .venv/.dev node_modules/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NODE_BIN)/tsc
	$(NODE_BIN)/prettier --check $(WEB)

docs: .venv/.dev
	$(BIN)/mkdocs build

format: .venv/.dev node_modules/.installed
	$(BIN)/ruff format .
	$(NODE_BIN)/prettier --log-level warn --write $(WEB)

bench: .venv/.dev
	$(BIN)/pip install -q -c constraints.txt -e ".[bench]"
	$(BIN)/python benchmarks/$(or $(NAME),saliency).py

# RLlib pins Gymnasium, so it gets an environment of its own.
test-rllib:
	$(PYTHON) -m venv .venv-rllib
	.venv-rllib/bin/pip install -q "$$(grep ^torch== constraints.txt)" "ray[rllib]" pytest -e .
	.venv-rllib/bin/python -m pytest -o pythonpath=examples examples/test_rllib_policy.py

# The page is tested in a system Chromium if there is one, and else in Playwright's own.
browser: .venv/.dev
	@command -v chromium >/dev/null || command -v google-chrome >/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium; } \
		|| $(BIN)/playwright install chromium

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.plain: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

# Box2D is compiled as it installs, which takes SWIG. uv unpacks torch several times faster than pip.
# rl_games asks for an old psutil, which it does not need.
.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@command -v swig >/dev/null || { [ "$$(id -u)" = 0 ] && apt-get update -qq \
		&& apt-get install -y -qq swig; } || { echo "Install SWIG first, for Box2D."; exit 1; }
	$(BIN)/pip install -q -c constraints.txt uv
	$(BIN)/uv pip install -q --python $(BIN)/python -c constraints.txt -e ".[sb3,hub,onnx,box2d,mujoco,ray,dev]"
	$(BIN)/uv pip install -q --python $(BIN)/python -c constraints.txt --no-deps rl-games
	touch $@

# Node only checks and formats the page's code, which ships as it is written.
node_modules/.installed: package.json package-lock.json
	npm ci --no-audit --no-fund
	touch $@
