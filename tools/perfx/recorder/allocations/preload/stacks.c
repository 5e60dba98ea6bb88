// SPDX-License-Identifier: GPL-2.0
// Gives each allocating stack a number, without unwinding it more than once.
//
// An unwinding is decided by the first return address, the stack pointer, and the words of the
// stack that it reads. So those words are kept as checks, and a later call has the same stack if
// they all still hold. The checks are independent loads, and cost about a cycle each.
//
// The stacks that start alike form a trie. Where a check fails, the word that is there instead
// leads to the stack that shares all the earlier checks, and the comparison goes on with that one.
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "preload.h"

enum {
    MOST_STACKS = 1 << ALLOC_STACK_BITS,
    MOST_CHECKS = 1 << 18,
    // A frame needs at most its frame pointer, a saved stack pointer and its return address.
    CHECKS_PER_STACK = 3 * ALLOC_MOST_FRAMES,
    LINKS = 2 * MOST_STACKS,
    RULES = 2048,
    SMALLEST_PAGE = 4096,
    // libc calls every thread's first function through two frames, which need no checks.
    OUTERMOST_FRAMES = 2,
};

// For the first stack of a trie, it is the return address and the stack pointer. For another, it is
// the word that failed a check, and the number of that stack above the index of the check.
struct link_key {
    uintptr_t word;
    uintptr_t place;
};

struct known_stack {
    struct link_key key;
    uint32_t first_check;
    uint32_t check_count;
};

struct stack_cache {
    uintptr_t epoch;
    uint32_t stack_count;
    uint32_t check_count;
    // This is a hash table of the stacks' numbers by their keys. The number 0 is never cached.
    uint16_t links[LINKS];
    struct frame_rule rules[RULES];
    struct known_stack stacks[MOST_STACKS];
    struct check checks[MOST_CHECKS];
};

const size_t stack_cache_size = sizeof(struct stack_cache);
uintptr_t code_epoch;

static uint16_t* link_of(struct stack_cache* cache, struct link_key key) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    for (uint64_t at = (key.word + key.place * 0x10001) * golden_ratio >> 40;; at++) {
        uint16_t* link = &cache->links[at % LINKS];
        const struct link_key* own = &cache->stacks[*link].key;
        if (*link == 0 || (own->word == key.word && own->place == key.place))
            return link;
    }
}

// Returns the stack's number, or else 0 and the key that it should get.
static uint32_t look_up(struct stack_cache* cache, struct call call, struct link_key* key) {
    *key = (struct link_key){call.return_address, call.sp};
    for (uint32_t index = 0;; index++) {
        const uint32_t number = *link_of(cache, *key);
        const struct known_stack* stack = &cache->stacks[number];
        const struct check* checks = &cache->checks[stack->first_check];
        if (number == 0)
            return 0;
        while (index < stack->check_count && *checks[index].slot == checks[index].value)
            index++;
        if (index >= stack->check_count)
            return number;
        *key = (struct link_key){*checks[index].slot, (uintptr_t)number << 16 | index};
    }
}

static void make_room_for_a_stack(struct thread_log* log) {
    struct stack_cache* cache = log->stacks;
    const uintptr_t epoch = __atomic_load_n(&code_epoch, __ATOMIC_RELAXED);
    if (cache->epoch == epoch && cache->stack_count < MOST_STACKS - 1 &&
        cache->check_count + CHECKS_PER_STACK <= MOST_CHECKS)
        return;
    if (cache->epoch != epoch)
        memset(cache->rules, 0, sizeof(cache->rules));
    memset(cache->links, 0, sizeof(cache->links));
    memset(log->recent, 0, sizeof(log->recent));
    cache->epoch = epoch;
    cache->stack_count = cache->check_count = 0;
}

// A coroutine's first frame can claim a caller beyond the end of its stack. This system call reads
// its argument before it finds that the operation is invalid.
static bool is_readable(uintptr_t address, uintptr_t* known) {
    const uintptr_t page = address / SMALLEST_PAGE;
    if (address % sizeof(uintptr_t) != 0 || page == 0)
        return false;
    if (*known != page && syscall(SYS_rt_sigprocmask, -1, address, NULL, 8) != 0 && errno == EINVAL)
        *known = page;
    return *known == page;
}

static uintptr_t without_signature(uintptr_t return_address) {
#if defined(__aarch64__)
    // This is XPACLRI, which does nothing on a CPU without pointer authentication.
    register uintptr_t lr __asm__("x30") = return_address;
    __asm__("hint #7" : "+r"(lr));
    return lr;
#else
    return return_address;
#endif
}

struct unwinding {
    // This is the last page that was found readable.
    uintptr_t page;
    struct check* checks;
    uint32_t check_count;
    uintptr_t return_address;
    uintptr_t sp;
    // It is 0 if the frame pointer is lost.
    uintptr_t fp_slot;
};

static bool read_slot(struct unwinding* state, uintptr_t address, uintptr_t* value) {
    if (!is_readable(address, &state->page))
        return false;
    *value = *(const uintptr_t*)address;
    state->checks[state->check_count++] = (struct check){(const uintptr_t*)address, *value};
    return true;
}

static bool step_to_caller(struct unwinding* state, const struct frame_rule* rule) {
    uintptr_t fp = 0, word = 0;
    if (rule->cfa < CFA_FROM_SP || ((rule->cfa != CFA_FROM_SP || rule->fp == FP_FROM_FP) &&
                                    !read_slot(state, state->fp_slot, &fp)))
        return false;
    uintptr_t cfa = (rule->cfa == CFA_FROM_SP ? state->sp : fp) + (uintptr_t)rule->cfa_offset;
    if (rule->cfa == CFA_IN_SLOT_FROM_FP && !read_slot(state, cfa, &cfa))
        return false;
    if (cfa <= state->sp || !read_slot(state, cfa + (uintptr_t)rule->return_offset, &word))
        return false;
    if (rule->fp != FP_IS_SAME)
        state->fp_slot = rule->fp == FP_IS_LOST
                             ? 0
                             : (rule->fp == FP_FROM_FP ? fp : cfa) + (uintptr_t)rule->fp_offset;
    state->sp = cfa;
    state->return_address = without_signature(word);
    return state->return_address != 0;
}

static const struct frame_rule* rule_of(struct stack_cache* cache, uintptr_t return_address) {
    struct frame_rule* rule = &cache->rules[(return_address ^ return_address >> 11) % RULES];
    if (rule->return_address != return_address)
        *rule = frame_rule_at(return_address);
    return rule;
}

// Appends the frames to the log, and leaves the checks after those of the cached stacks. Returns
// how many those are.
static uint32_t unwind(struct thread_log* log, struct call call, uint32_t number) {
    struct stack_cache* cache = log->stacks;
    struct unwinding state = {.page = (uintptr_t)call.fp_slot / SMALLEST_PAGE,
                              .checks = &cache->checks[cache->check_count],
                              .return_address = call.return_address,
                              .sp = call.sp,
                              .fp_slot = (uintptr_t)call.fp_slot};
    uint16_t checks_up_to[ALLOC_MOST_FRAMES];
    uintptr_t last_but_one = 0;
    const struct frame_rule* rule = rule_of(cache, call.return_address);
    int frames = 0;
    while (true) {
        const uintptr_t frame = state.return_address, page = state.page;
        checks_up_to[frames++] = (uint16_t)state.check_count;
        append(log, ALLOC_FRAME, frame);
        if (frames == ALLOC_MOST_FRAMES || rule->cfa == FRAME_IS_OUTERMOST)
            break;
        const bool has_caller = step_to_caller(&state, rule);
        rule = has_caller ? rule_of(cache, state.return_address) : rule;
        // A word in another page that leads to no known code may lie beyond a coroutine's stack. It
        // must not become a check, since that page can be unmapped while the stack lives.
        const bool is_foreign =
            (!has_caller || rule->cfa == FRAME_IS_UNKNOWN) && state.page != page;
        if (is_foreign)
            state.check_count = checks_up_to[frames - 1];
        if (is_foreign || !has_caller)
            break;
        last_but_one = frame;
    }
    const bool is_whole = rule->cfa == FRAME_IS_OUTERMOST;
    append(log, ALLOC_STACK | (is_whole ? ALLOC_STACK_IS_WHOLE : 0),
           cache->epoch >> CODE_EPOCH_SHIFT << ALLOC_STACK_BITS | number);
    return is_whole && frames > OUTERMOST_FRAMES && is_in_libc(last_but_one)
               ? checks_up_to[frames - 1 - OUTERMOST_FRAMES]
               : state.check_count;
}

// A signal's handler may never return, and the log's next owner must not find half a stack.
static uint32_t learn_stack(struct thread_log* log, struct call call, bool is_cached) {
    const int error = errno;
    const uint64_t signals = block_signals();

    struct stack_cache* cache = log->stacks;
    struct link_key key;
    make_room_for_a_stack(log);
    uint32_t number = is_cached ? look_up(cache, call, &key) : 0;
    if (!is_cached) {
        unwind(log, call, 0);
    } else if (number == 0) {
        number = ++cache->stack_count;
        const uint32_t count = unwind(log, call, number);
        cache->stacks[number] = (struct known_stack){key, cache->check_count, count};
        cache->check_count += count;
        *link_of(cache, key) = (uint16_t)number;
    }
    restore_signals(signals);
    errno = error;
    return number;
}

uint32_t number_of_stack(struct thread_log* log, struct call call) {
    struct stack_cache* cache = log->stacks;
    struct recent_stack* recent = recent_stack_of(log, call);
    struct link_key key;
    uint32_t number = cache->epoch == __atomic_load_n(&code_epoch, __ATOMIC_RELAXED)
                          ? look_up(cache, call, &key)
                          : 0;
    if (number == 0)
        number = learn_stack(log, call, true);
    const struct known_stack* stack = &cache->stacks[number];
    *recent = (struct recent_stack){call.return_address, call.sp + cache->epoch,
                                    &cache->checks[stack->first_check], stack->check_count, number};
    return number;
}

void append_stack(struct thread_log* log, struct call call) {
    learn_stack(log, call, false);
}
