# SPDX-License-Identifier: GPL-2.0
# The front door. `make help` lists the targets.

O ?= build
JOBS ?= $(shell nproc)
PYTHON := /usr/bin/python3 -B
PREFIX ?= /usr/local

# A Linux tree to use in place of Debian's linux-source-6.12.
export LINUX
# 6.12 or mainline, for the targets that work on the series.
export BASE

# Relative paths let a second checkout use the first one's objects.
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/perfx/ccache

CMAKE_OPTIONS := -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=$(abspath $(O)) \
	-DWERROR=$(or $(WERROR),1) -DCMAKE_CXX_COMPILER_LAUNCHER=$(shell command -v ccache)
ifdef FUZZ
override CXX := clang++
CXXFLAGS := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize-recover=all
endif
ifdef CROSS_TRIPLET
override CXX := $(CROSS_TRIPLET)-g++
# The linker must also find the libraries that libdw needs, which Debian keeps in /lib.
CMAKE_OPTIONS += -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_FIND_ROOT_PATH=$(SYSROOT) \
	-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,$(SYSROOT)/lib/$(CROSS_TRIPLET)
endif
CXXFLAGS ?= -O2
ifeq ($(origin CXX),default)
CXX := c++
endif

.PHONY: all help deps tool-deps install-deps deb-deps guest-deps series-deps configure unit-tests \
	install uninstall deb kernel demo test test-mainline lint bench fuzz stress series \
	check-series tree refresh port clean

all: configure ## build the tool, build/perfx
	@cmake --build $(O)/objects --parallel $(JOBS) --target perfx

help: ## show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

deps: ## install the Debian packages that every target needs
	@scripts/install-deps all

tool-deps install-deps deb-deps guest-deps series-deps:
	@scripts/install-deps $(@:-deps=)

# CMake keeps to the compiler that it found first.
configure: tool-deps
	@test "$$(cat $(O)/objects/compiler 2>/dev/null || echo '$(CXX)')" = '$(CXX)' || rm -r $(O)/objects
	@mkdir -p $(O)/objects && echo '$(CXX)' >$(O)/objects/compiler
	@CXX='$(CXX)' cmake -S tools/perfx -B $(O)/objects --log-level=WARNING $(CMAKE_OPTIONS) \
		-DCMAKE_CXX_FLAGS='$(CXXFLAGS)' >/dev/null

unit-tests: configure
	@cmake --build $(O)/objects --parallel $(JOBS) --target perfx unit_tests

install: install-deps all ## install the tool, its man pages and completion; PREFIX, DESTDIR
	@scripts/package install $(O)/perfx '$(PREFIX)' '$(DESTDIR)'

uninstall: install-deps all ## remove those again
	@scripts/package uninstall $(O)/perfx '$(PREFIX)' '$(DESTDIR)'

deb: deb-deps ## make the Debian packages, build/*.deb; DEB=amd64 or DEB=arm64 picks one
	@scripts/package deb $(DEB)

kernel: ## apply the patches to your own tree, LINUX=path
	@scripts/series apply

demo: guest-deps ## boot the patched kernel in QEMU and show handlers, shared pages and false sharing
	@scripts/demo

test: deps ## run the linters, the unit tests, and the tests on this machine and in the guests
	@$(MAKE) --no-print-directory unit-tests
	@$(PYTHON) -m pytest $(T)

test-mainline: deps ## run the kselftests on mainline Linux
	@BASE=mainline $(PYTHON) -m pytest tools/testing/perfx/test_kselftests.py \
		-k 'test_passes and patched' $(T)

lint: deps ## run only the linters
	@$(MAKE) --no-print-directory configure
	@$(PYTHON) -m pytest tools/testing/perfx/test_lint.py

bench: deps ## measure counting, recording and reading, against upstream perf; B=reading picks one
	@scripts/bench $(B)

fuzz: deps ## fuzz each parser under the sanitizers, for MINUTES=15 each; F=spe picks one
	@PYTHONPATH=scripts $(PYTHON) -m lib.fuzzing $(O)/fuzz $(or $(MINUTES),15) $(F)

stress: deps ## stress the kernel and the tool for a bounded time; S=kernel picks a part
	@scripts/stress $(if $(MINUTES),--minutes $(MINUTES)) $(S)

series: guest-deps ## write the kernel patches, ready to mail, to build/series/; BASE=mainline
	@scripts/series format

check-series: series-deps ## build the kernel after each patch, with its options on and off
	@scripts/series build

tree: guest-deps ## assemble the patched Linux as a git repository, build/linux, to work in
	@scripts/series tree

refresh: ## carry the edits in build/linux back to this repository
	@scripts/series refresh

port: guest-deps ## mend patches/mainline where a patch no longer fits mainline
	@scripts/series port

clean: ## remove build/, but not the cache
	rm -rf build
