// The plain loop of bandwidth.py.

#include <stddef.h>
#include <stdint.h>

uint64_t read_words(const uint64_t *words, size_t count, int passes) {
    uint64_t sum = 0;
    for (int pass = 0; pass < passes; pass++) {
        for (size_t at = 0; at < count; at++) {
            sum += words[at];
        }
        // Keeps the compiler from merging the passes.
        __asm__ volatile("" ::: "memory");
    }
    return sum;
}
