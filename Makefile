# SPDX-License-Identifier: GPL-2.0
# The front door. `make help` lists the targets.

O ?= build
JOBS ?= $(shell nproc)
PYTHON := /usr/bin/python3 -B

# A Linux tree to use in place of Debian's linux-source-6.12.
export LINUX

# Relative paths let a second checkout use the first one's objects.
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/perfx/ccache

CMAKE_OPTIONS := -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=$(abspath $(O)) \
	-DCMAKE_CXX_COMPILER_LAUNCHER=$(shell command -v ccache)
ifdef FUZZ
CMAKE_OPTIONS += -DCMAKE_CXX_COMPILER=clang++
CXXFLAGS := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize-recover=all
endif
ifdef CROSS_TRIPLET
# The linker must also find the libraries that libdw needs, which Debian keeps in /lib.
CMAKE_OPTIONS += -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CXX_COMPILER=$(CROSS_TRIPLET)-g++ \
	-DCMAKE_FIND_ROOT_PATH=$(SYSROOT) \
	-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,$(SYSROOT)/lib/$(CROSS_TRIPLET)
endif
CXXFLAGS ?= -O2

.PHONY: all help deps tool-deps guest-deps configure unit-tests demo test lint bench fuzz \
	series check-series tree refresh clean

all: configure ## build the tool, build/perfx
	@cmake --build $(O)/objects --parallel $(JOBS) --target perfx

help: ## show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

deps: ## install the Debian packages that every target needs
	@scripts/install-deps all

tool-deps guest-deps:
	@scripts/install-deps $(@:-deps=)

configure: tool-deps
	@cmake -S tools/perfx -B $(O)/objects --log-level=WARNING $(CMAKE_OPTIONS) \
		-DCMAKE_CXX_FLAGS='$(CXXFLAGS)' >/dev/null

unit-tests: configure
	@cmake --build $(O)/objects --parallel $(JOBS) --target perfx unit_tests

demo: guest-deps ## boot the patched kernel in QEMU and show handlers, shared pages and false sharing
	@scripts/demo

test: deps ## run the linters, the unit tests, and the tests on this machine and in the guests
	@$(MAKE) --no-print-directory unit-tests
	@$(PYTHON) -m pytest $(T)

lint: deps ## run only the linters
	@$(MAKE) --no-print-directory configure
	@$(PYTHON) -m pytest tools/testing/perfx/test_lint.py

bench: deps ## measure counting, recording and reading, against upstream perf; B=reading picks one
	@scripts/bench $(B)

fuzz: deps ## feed damaged recordings to the commands under the sanitizers, for MINUTES=20
	@scripts/install-deps fuzz
	@$(MAKE) --no-print-directory configure O=$(O)/fuzz FUZZ=1
	@cmake --build $(O)/fuzz/objects --parallel $(JOBS) --target fuzz_recording
	@$(PYTHON) tools/testing/perfx/fuzz.py $(O)/fuzz $(or $(MINUTES),20)

series: guest-deps ## write the kernel patches, ready to mail, to build/series/
	@scripts/series format

check-series: guest-deps ## build the kernel after each patch, with its options on and off
	@scripts/series build

tree: guest-deps ## assemble the patched Linux as a git repository, build/linux, to work in
	@scripts/series tree

refresh: ## carry the edits in build/linux back to this repository
	@scripts/series refresh

clean: ## remove build/, but not the cache
	rm -rf build
