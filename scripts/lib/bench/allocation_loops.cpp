// SPDX-License-Identifier: GPL-2.0
// allocation_loops SHAPE: programs that do little but allocate. Each prints a sum, for the check.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

// The same few blocks, straight from the allocator's cache and back.
__attribute__((noinline)) static long pairs() {
    long sum = 0;
    for (long i = 0; i < 50'000'000; i++) {
        auto* volatile object = static_cast<long*>(malloc(32 + i % 64));
        sum += object[1] = i;
        free(object);
    }
    return sum;
}

// Each new object takes the place of a random one among many.
__attribute__((noinline)) static long churn() {
    std::vector<long*> live(100'000);
    long sum = 0;
    unsigned long state = 1;
    for (long i = 0; i < 6'000'000; i++) {
        state = state * 6364136223846793005 + 1;
        long*& object = live[(state >> 33) % live.size()];
        sum += object != nullptr ? object[1] : 0;
        free(object);
        object = static_cast<long*>(malloc(16 + (state >> 56)));
        object[1] = i;
    }
    return sum;
}

__attribute__((noinline)) static long strings() {
    long sum = 0;
    for (int round = 0; round < 120; round++) {
        std::map<std::string, std::string> names;
        for (int i = 0; i < 10'000; i++)
            names["a key that is too long to fit " + std::to_string(i * 7919 % 10'007)].assign(40, 'x');
        sum += static_cast<long>(names.size());
    }
    return sum;
}

int main(int count, char** words) {
    const std::string shape = count > 1 ? words[1] : "";
    printf("%ld\n", shape == "pairs" ? pairs() : shape == "churn" ? churn() : strings());
}
