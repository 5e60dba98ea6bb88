# SPDX-License-Identifier: GPL-2.0
# The front door. `make help` lists the targets.

O ?= build
JOBS ?= $(shell nproc)
PYTHON := /usr/bin/python3 -B
PREFIX ?= /usr/local

# A Linux tree to use in place of Debian's linux-source-6.12, also for the tool's event names.
export LINUX
# 6.12 or mainline, for the targets that work on the series.
export BASE

# Relative paths let a second checkout use the first one's objects.
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/perfx/ccache

ifdef FUZZ
override CXX := clang++
CXXFLAGS := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize-recover=all
endif
ifdef SANITIZE
CXXFLAGS := -O1 -g1 -fsanitize=$(SANITIZE) -fno-sanitize-recover=all
# With a sanitizer, GCC warns of faults in the standard library that are not there.
WERROR := 0
endif
CMAKE_OPTIONS := -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=$(abspath $(O)) \
	-DWERROR=$(or $(WERROR),1) -DCMAKE_CXX_COMPILER_LAUNCHER=$(shell command -v ccache)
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
	install uninstall deb kernel demo test test-all lint bench fuzz stress series \
	check-series tree refresh port clean

all: configure ## build the tool, build/perfx
	@cmake --build $(O)/objects --parallel $(JOBS) --target perfx

help: ## show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

deps: ## install the Debian packages that every target needs
	@scripts/install-deps all

tool-deps install-deps deb-deps guest-deps series-deps:
	@scripts/install-deps $(@:-deps=)

# Ninja runs CMake again when a file changes, so here it runs only when the options do. CMake keeps
# to the compiler that it found first.
CONFIGURE = CXX='$(CXX)' cmake -S tools/perfx -B $(O)/objects --log-level=WARNING $(CMAKE_OPTIONS) \
	-DCMAKE_CXX_FLAGS='$(CXXFLAGS)'
configure: tool-deps
	@test "$$(cat $(O)/objects/compiler 2>/dev/null || echo '$(CXX)')" = '$(CXX)' || rm -r $(O)/objects
	@mkdir -p $(O)/objects && echo '$(CXX)' >$(O)/objects/compiler
	@test "$$(cat $(O)/objects/configured 2>/dev/null)" = "$(CONFIGURE)" || \
		{ $(CONFIGURE) >/dev/null && echo "$(CONFIGURE)" >$(O)/objects/configured; }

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

demo: all ## find a false sharing on this machine, then show the patched kernel's features in QEMU
	@scripts/demo-host $(O)/perfx
	@scripts/install-deps guest
	@scripts/demo

test: deps ## run the linters, and the tests on this machine and in the patched arm64 guest
	@scripts/test quick -- $(T)

test-all: deps ## also the other kernels and the sanitizers; PARTS='x86_64 tsan' picks some
	@scripts/test --resume $(PARTS) -- $(T)

lint: deps ## run only the linters
	@scripts/test quick -- project/test_lint.py project/test_clang_tidy.py

bench: deps ## measure counting, recording and reading, against upstream perf; B=reading picks one
	@scripts/install-deps bench
	@scripts/bench $(B)

fuzz: deps ## fuzz each parser under the sanitizers, for MINUTES=15 each; F=spe picks one
	@PYTHONPATH=scripts $(PYTHON) -m lib.stress.fuzzing $(O)/fuzz $(or $(MINUTES),15) $(F)

stress: deps ## stress the kernel and the tool for a bounded time; S=kernel picks a part
	@scripts/stress $(if $(MINUTES),--minutes $(MINUTES)) $(S)

series: guest-deps ## write the four postings, ready to mail, to build/series/; BASE=mainline
	@scripts/series format

check-series: series-deps ## build each posting alone after each patch, with its options on and off
	@scripts/series build

tree: guest-deps ## assemble the patched Linux as a git repository, build/linux, to work in
	@scripts/series tree

refresh: ## carry the edits in build/linux back to this repository
	@scripts/series refresh

port: guest-deps ## mend patches/mainline where a patch no longer fits mainline
	@scripts/series port

clean: ## remove build/, but not the cache
	rm -rf build
