/* A single-precision filter over pairs of people. kernel.py calls it, and docs/scale.md bounds its rounding error.
 *
 * A pair's estimate is upper(u) - lower(v) - length(u, v). The people of one leaf go down the k-d tree together, one
 * in each vector lane, and each drops out at a node that holds no v whose estimate could reach the cutoff.
 * The loops over lanes are left for the compiler to vectorise. Do not compile this with -ffast-math.
 */
#include <math.h>
#include <stdint.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#ifndef __clang__
/* Either of these would move the lanes out of their registers. */
#pragma GCC optimize("no-tree-loop-distribute-patterns", "no-loop-unroll-and-jam")
#endif

#define LANES 32
#define SAMPLED_LEAVES 4
#define INLINE static inline __attribute__((always_inline))
#define EACH_LANE _Pragma("GCC unroll 4") _Pragma("GCC ivdep") for (int i = 0; i < LANES; i++)
#define EACH_BYTE _Pragma("GCC unroll 1") _Pragma("GCC ivdep") for (int i = 0; i < LANES; i++)
#define UNROLLED _Pragma("GCC unroll 8")

enum { L1, L2, MAX };
/* A node is these three numbers, then for each axis its least coordinate, its greatest, and the slope of a fit. */
enum { LOWEST, LEAST_RESIDUAL, SPARE_SLOPE, HEAD };
typedef float Lanes[LANES];
typedef uint8_t Bytes[LANES];
typedef uint8_t Ring[2 * LANES]; /* The lanes twice over, so that any rotation of them is one load. */

typedef struct {
    int64_t norm, numeric, axes, depth, width; /* Lanes past `width` repeat the first. */
    const float *costs;                        /* By axis: the length of a difference in a category. */
    const Lanes *points, *upper, *lower;       /* By leaf, and `points` then by axis. */
    const int64_t *person;                     /* By position. */
    float *nodes;                              /* Node n has children 2n and 2n + 1. The root is 1. */
    const Ring *levels;                        /* If given: by leaf, each axis on a coarse grid, then an offset. */
    const Lanes *heights;                      /* On the grid, an estimate is at most a height less a number of steps. */
    double step, shortest; /* Pairs of a length under `shortest` are left out. */
} Tree;

typedef struct {
    double cutoff, lead;            /* A pair rules out those whose estimates are lower by over `lead`. */
    int64_t skip_self, room, count; /* A count above `room` means that the search gave up. */
    int64_t spent;                  /* Roughly, passes over the axes of one leaf. */
    int64_t *us, *vs;
    float *estimates;
} Search;

INLINE float larger(float a, float b) { return a > b ? a : b; }
INLINE float smaller(float a, float b) { return a < b ? a : b; }
INLINE float *node_at(const Tree *t, int64_t n) { return t->nodes + n * (HEAD + 3 * t->axes); }

/* One more axis of a length. Under L2 the total is the length's square. */
INLINE float extended(int norm, float total, float step) {
    return norm == L2 ? total + step * step : norm == L1 ? total + fabsf(step) : larger(total, fabsf(step));
}

static const uint32_t BIT[LANES] = {
    1u << 0,  1u << 1,  1u << 2,  1u << 3,  1u << 4,  1u << 5,  1u << 6,  1u << 7,  1u << 8,  1u << 9,  1u << 10,
    1u << 11, 1u << 12, 1u << 13, 1u << 14, 1u << 15, 1u << 16, 1u << 17, 1u << 18, 1u << 19, 1u << 20, 1u << 21,
    1u << 22, 1u << 23, 1u << 24, 1u << 25, 1u << 26, 1u << 27, 1u << 28, 1u << 29, 1u << 30, 1u << 31};

INLINE float sum(const float *values) {
    float total = 0;
    for (int i = 0; i < 8; i++) total += values[i] + values[i + 8] + values[i + 16] + values[i + 24];
    return total;
}

INLINE float least(const float *values) {
    float parts[8], low = INFINITY;
    for (int i = 0; i < 8; i++)
        parts[i] = smaller(smaller(values[i], values[i + 8]), smaller(values[i + 16], values[i + 24]));
    for (int i = 0; i < 8; i++) low = smaller(low, parts[i]);
    return low;
}

INLINE void residuals(const Tree *t, int64_t leaf, const float *slopes, float *restrict out) {
    EACH_LANE out[i] = t->lower[leaf][i];
    for (int64_t a = 0; a < t->numeric; a++) EACH_LANE out[i] -= slopes[a] * t->points[leaf * t->axes + a][i];
}

/* One round of coordinate descent on a sample's squared residuals. Any slopes within [-1, 1] are sound. */
INLINE void refit(const Tree *t, int64_t first, int64_t leaves, float *slopes) {
    int64_t count = leaves < SAMPLED_LEAVES ? leaves : SAMPLED_LEAVES, step = leaves / count;
    Lanes missed[SAMPLED_LEAVES];
    for (int64_t k = 0; k < count; k++) residuals(t, first + k * step, slopes, missed[k]);
    for (int64_t a = 0; a < t->numeric; a++) {
        const Lanes *x = t->points + first * t->axes + a;
        Lanes total = {0}, squares = {0}, products = {0};
        for (int64_t k = 0; k < count; k++) EACH_LANE total[i] += x[k * step * t->axes][i];
        float mean = sum(total) / (count * LANES);
        for (int64_t k = 0; k < count; k++) EACH_LANE {
            float centred = x[k * step * t->axes][i] - mean;
            squares[i] += centred * centred, products[i] += centred * (missed[k][i] - missed[0][0]);
        }
        float slope = larger(smaller(slopes[a] + sum(products) / (sum(squares) + 1e-20f), 1), -1);
        for (int64_t k = 0; k < count; k++) EACH_LANE missed[k][i] -= (slope - slopes[a]) * x[k * step * t->axes][i];
        slopes[a] = slope;
    }
}

INLINE void fit_nodes(const Tree *t) {
    int64_t axes = t->axes, leaves = (int64_t)1 << t->depth;
    for (int64_t n = 2 * leaves - 1; n; n--) {
        float *node = node_at(t, n), *low = node + HEAD, *high = low + axes;
        if (n >= leaves) {
            node[LOWEST] = least(t->lower[n - leaves]);
            for (int64_t a = 0; a < axes; a++) {
                Lanes negated;
                EACH_LANE negated[i] = -t->points[(n - leaves) * axes + a][i];
                low[a] = least(t->points[(n - leaves) * axes + a]), high[a] = -least(negated);
            }
            continue;
        }
        const float *left = node_at(t, 2 * n), *right = node_at(t, 2 * n + 1);
        node[LOWEST] = smaller(left[LOWEST], right[LOWEST]);
        for (int64_t a = 0; a < axes; a++) {
            low[a] = smaller(left[HEAD + a], right[HEAD + a]);
            high[a] = larger(left[HEAD + axes + a], right[HEAD + axes + a]);
        }
    }
    for (int64_t n = 1, span = 2 * leaves; n < 2 * leaves; n++) {
        if (!(n & (n - 1))) span /= 2;
        float *node = node_at(t, n), *slopes = node + HEAD + 2 * axes, steepness = 0;
        for (int64_t a = 0; a < t->numeric; a++) slopes[a] = n > 1 ? node_at(t, n / 2)[HEAD + 2 * axes + a] : 0;
        refit(t, n * span - leaves, span, slopes);
        /* The dual norm of the slopes must be at most 1. */
        for (int64_t a = 0; a < t->numeric; a++) steepness = extended(MAX - t->norm, steepness, slopes[a]);
        if (t->norm == L2) steepness = sqrtf(steepness);
        for (int64_t a = 0; a < t->numeric; a++) slopes[a] /= larger(steepness, 1);
        node[SPARE_SLOPE] = larger(1 - steepness, 0);
        Lanes lowest, missed;
        EACH_LANE lowest[i] = INFINITY;
        for (int64_t leaf = n * span - leaves; leaf < (n + 1) * span - leaves; leaf++) {
            residuals(t, leaf, slopes, missed);
            EACH_LANE lowest[i] = smaller(lowest[i], missed[i]);
        }
        node[LEAST_RESIDUAL] = least(lowest);
    }
}

/* The people of a leaf for whom this node may hold a partner. */
INLINE uint32_t reaching(const Tree *t, int norm, int64_t leaf, const float *node, float cutoff) {
    const Lanes *x = t->points + leaf * t->axes;
    const float *low = node + HEAD, *high = low + t->axes, *slopes = high + t->axes;
    Lanes near, fit;
    EACH_LANE near[i] = 0, fit[i] = node[LEAST_RESIDUAL];
    for (int64_t a = 0; a < t->numeric; a++) EACH_LANE {
        float nearest = smaller(larger(x[a][i], low[a]), high[a]);
        near[i] = extended(norm, near[i], x[a][i] - nearest);
        fit[i] += slopes[a] * (norm == L1 ? nearest : x[a][i]);
    }
    for (int64_t a = t->numeric; a < t->axes; a++) {
        float cost = t->costs[a];
        EACH_LANE near[i] = extended(norm, near[i], smaller(larger(x[a][i], low[a]), high[a]) != x[a][i] ? cost : 0);
    }
    uint32_t mask = 0;
    EACH_LANE {
        float length = norm == L2 ? sqrtf(near[i]) : near[i];
        float taken = larger(node[LOWEST] + length, fit[i] + (norm == L1 ? length : node[SPARE_SLOPE] * length));
        mask |= -(uint32_t)(t->upper[leaf][i] - taken >= cutoff) & BIT[i];
    }
    return mask;
}

#ifdef __x86_64__
#define FOUR(k) _Pragma("GCC unroll 4") for (int k = 0; k < 4; k++)
#define TWICE(bytes) _mm512_broadcast_i64x4(_mm256_loadu_si256((const __m256i *)(bytes)))

/* Eight rotations of x by whole words, two to a register, meet four rotations of y by bytes. That is every pair. */
__attribute__((target("avx512bw"))) static void fewest_with_avx512(const Ring *x, const Ring *y, int64_t axes,
                                                                   uint8_t *fewest) {
    const __m512i words = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 4, 5, 6, 7, 8, 9, 10, 11);
    __m512i steps[4][4];
    FOUR(u) FOUR(v) steps[u][v] = TWICE(y[axes] + v);
    for (int64_t a = 0; a < axes; a++) {
        __builtin_prefetch(y[a + 2 * (axes + 1)]);
        FOUR(u) {
            __m512i own = _mm512_permutexvar_epi32(_mm512_add_epi32(words, _mm512_set1_epi32(u)), TWICE(x[a]));
            FOUR(v) steps[u][v] = _mm512_add_epi8(steps[u][v], _mm512_max_epu8(own, TWICE(y[a] + v)));
        }
    }
    __m512i low = _mm512_set1_epi8(-1), halves = _mm512_maskz_set1_epi32(0xFF00, 8);
    FOUR(u) {
        __m512i back = _mm512_and_si512(_mm512_sub_epi32(words, _mm512_set1_epi32(u)), _mm512_set1_epi32(7));
        FOUR(v) steps[u][0] = _mm512_min_epu8(steps[u][0], steps[u][v]);
        low = _mm512_min_epu8(low, _mm512_permutexvar_epi32(_mm512_or_si512(back, halves), steps[u][0]));
    }
    __m256i both = _mm256_min_epu8(_mm512_castsi512_si256(low), _mm512_extracti64x4_epi64(low, 1));
    _mm256_storeu_si256((__m256i *)fewest, both);
}
#endif

/* For each person of x, the fewest steps to anyone in y. A sum that wraps round only makes them fewer. */
INLINE void fewest_steps(const Ring *x, const Ring *y, int64_t axes, uint8_t *restrict fewest) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw")) {
        fewest_with_avx512(x, y, axes, fewest);
        return;
    }
#endif
    EACH_BYTE fewest[i] = 255;
    for (int first = 0; first < LANES; first += 8) {
        Bytes steps[8];
        UNROLLED for (int v = 0; v < 8; v++) EACH_BYTE steps[v][i] = y[axes][first + v + i];
        for (int64_t a = 0; a < axes; a++) UNROLLED for (int v = 0; v < 8; v++) {
            const uint8_t *rotated = y[a] + first + v;
            EACH_BYTE steps[v][i] += x[a][i] > rotated[i] ? x[a][i] : rotated[i];
        }
        UNROLLED for (int v = 0; v < 8; v++) EACH_BYTE fewest[i] = steps[v][i] < fewest[i] ? steps[v][i] : fewest[i];
    }
}

/* The people of a leaf for whom another leaf may hold a partner, from their places on the grid. */
INLINE uint32_t reaching_on_grid(const Tree *t, int64_t leaf, int64_t other, float cutoff) {
    Bytes fewest;
    fewest_steps(t->levels + leaf * (t->axes + 1), t->levels + other * (t->axes + 1), t->axes, fewest);
    uint32_t mask = 0;
    EACH_LANE mask |= -(uint32_t)(t->heights[leaf][i] - (float)t->step * fewest[i] >= cutoff) & BIT[i];
    return mask;
}

/* The people of another leaf who may be partners of one person. */
INLINE uint32_t partners(const Tree *t, int norm, int64_t leaf, int lane, int64_t other, float cutoff, float *lengths) {
    const Lanes *x = t->points + leaf * t->axes, *y = t->points + other * t->axes;
    Lanes total;
    EACH_LANE total[i] = 0;
    for (int64_t a = 0; a < t->numeric; a++) EACH_LANE total[i] = extended(norm, total[i], y[a][i] - x[a][lane]);
    for (int64_t a = t->numeric; a < t->axes; a++) {
        float cost = t->costs[a];
        EACH_LANE total[i] = extended(norm, total[i], y[a][i] != x[a][lane] ? cost : 0);
    }
    uint32_t mask = 0;
    float shortest = norm == L2 ? t->shortest * t->shortest : t->shortest;
    EACH_LANE {
        float room = t->upper[leaf][lane] - cutoff - t->lower[other][i];
        mask |= -(uint32_t)(((norm == L2 ? room * fabsf(room) : room) >= total[i]) & (total[i] >= shortest)) & BIT[i];
    }
    if (mask) EACH_LANE lengths[i] = total[i];
    return mask;
}

static void record(const Tree *t, Search *s, int64_t u, int64_t v, float estimate) {
    int is_self = t->person[u] == t->person[v];
    if (is_self && s->skip_self) return;
    if (!is_self && estimate - s->lead > s->cutoff) s->cutoff = estimate - s->lead;
    if (s->count == s->room) {
        s->count = 0;
        for (int64_t k = 0; k < s->room; k++)
            if (s->estimates[k] >= s->cutoff - s->lead)
                s->us[s->count] = s->us[k], s->vs[s->count] = s->vs[k], s->estimates[s->count++] = s->estimates[k];
        if (2 * s->count > s->room) s->count = s->room + 1;
    }
    if (s->count < s->room) s->us[s->count] = u, s->vs[s->count] = v, s->estimates[s->count++] = estimate;
}

/* Depth first, and first towards the leaf's own place in the tree. A grid is read in the order of memory. */
INLINE void search_leaf(const Tree *t, int norm, Search *s, int64_t leaf) {
    const uint32_t real = ~0u >> (LANES - t->width);
    struct { int64_t node, below; uint32_t mask; } stack[64] = {{1, t->depth, real}};
    for (int top = 1; top-- && s->count <= s->room;) {
        int64_t n = stack[top].node, below = stack[top].below;
        float cutoff = s->cutoff;
        uint32_t mask = stack[top].mask;
        int64_t other = n - ((int64_t)1 << t->depth);
        if (t->levels && !below) mask &= reaching_on_grid(t, leaf, other, cutoff), s->spent += 3;
        else if (below % (t->levels ? 4 : 2) == 0) mask &= reaching(t, norm, leaf, node_at(t, n), cutoff), s->spent += 2;
        if (mask && below--) {
            for (int later = 1; later >= 0; later--, top++) {
                stack[top].node = 2 * n + (t->levels ? later : (leaf >> below & 1) ^ later);
                stack[top].below = below, stack[top].mask = mask;
            }
            continue;
        }
        for (; mask; mask &= mask - 1, s->spent++) {
            int lane = __builtin_ctz(mask);
            Lanes lengths;
            for (uint32_t hits = real & partners(t, norm, leaf, lane, other, cutoff, lengths); hits; hits &= hits - 1) {
                int hit = __builtin_ctz(hits);
                float gap = t->upper[leaf][lane] - t->lower[other][hit];
                float length = norm == L2 ? sqrtf(lengths[hit]) : lengths[hit];
                record(t, s, leaf * t->width + lane, other * t->width + hit, gap - length);
            }
        }
    }
}

/* With no search, fill in the nodes. Each norm gets its own copy of the loops. */
INLINE void work(const Tree *t, Search *s, const int64_t *leaves, int64_t count) {
    if (!s) fit_nodes(t);
    for (int64_t k = 0; k < count; k++) {
        if (t->norm == L1) search_leaf(t, L1, s, leaves[k]);
        else if (t->norm == L2) search_leaf(t, L2, s, leaves[k]);
        else search_leaf(t, MAX, s, leaves[k]);
    }
}

#ifdef __x86_64__
__attribute__((target("avx2,fma"))) static void work_with_avx2(const Tree *t, Search *s, const int64_t *leaves,
                                                               int64_t count) {
    work(t, s, leaves, count);
}
#endif

void faircert_pairs(const Tree *t, Search *s, const int64_t *leaves, int64_t count) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        work_with_avx2(t, s, leaves, count);
        return;
    }
#endif
    work(t, s, leaves, count);
}
