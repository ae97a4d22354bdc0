/* The two inner loops of a repair under individual claims. kernel.py calls them. Nothing that they say is trusted. */
#include <math.h>
#include <stdint.h>

#ifndef __clang__
#pragma GCC optimize("no-tree-loop-distribute-patterns", "no-loop-unroll-and-jam") /* Both spill a leaf's registers. */
#endif

#define INLINE static inline __attribute__((always_inline))

/* ---- The primal network simplex method for a minimum-cost circulation. ---- */

typedef struct {
    int64_t nodes, arcs, pivots; /* The last node is the root. */
    const int32_t *tails, *heads;
    const double *costs, *lows, *highs; /* Costs are integers, so potentials gather no rounding error. */
    double *flows, *potentials;
    int64_t *tree; /* By node: the arc to its parent. */
    int32_t *links; /* Room for `nodes` of the struct below. */
    double *inflows; /* For `faircert_rebalance`, by node: what the other nodes send it, and the range wanted. */
    const double *least, *greatest;
} Network;

typedef struct {
    int32_t parent, size, next, previous, last; /* `next` is in preorder, and `last` ends the node's subtree. */
} Node;

#define NEGLIGIBLE 255 /* A gain this small may be no more than the rounding of the costs on its cycle. */
enum { OPTIMAL, UNFINISHED, UNBOUNDED };

INLINE void follow(Node *t, int32_t a, int32_t b) { t[a].next = b, t[b].previous = a; }

/* Put the subtree of `top` first among the children of `parent`. Above `end`, sizes are left as they are. */
INLINE void attach(Node *t, int32_t top, int32_t parent, int32_t end) {
    t[top].parent = parent;
    follow(t, t[top].last, t[parent].next);
    follow(t, parent, top);
    for (int32_t a = parent; a >= 0 && t[a].last == parent; a = t[a].parent) t[a].last = t[top].last;
    for (int32_t a = parent; a != end; a = t[a].parent) t[a].size += t[top].size;
}

INLINE void detach(Node *t, int32_t top, int32_t end) {
    int32_t before = t[top].previous, last = t[top].last;
    follow(t, before, t[last].next);
    for (int32_t a = t[top].parent; a >= 0 && t[a].last == last; a = t[a].parent) t[a].last = before;
    for (int32_t a = t[top].parent; a != end; a = t[a].parent) t[a].size -= t[top].size;
}

/* Make `top` the root of the detached subtree of `old`, and hang that from `parent` by `arc`. */
static void rehang(Network *g, Node *t, int32_t old, int32_t top, int32_t parent, int32_t arc, int32_t apex) {
    int32_t total = t[old].size, below = -1, end = t[top].last;
    int32_t up = t[top].parent, before = t[top].previous, last = end, after = t[last].next, lost = 0;
    for (int32_t a = top;;) {
        int32_t old_arc = g->tree[a], size = t[a].size;
        g->tree[a] = arc, t[a].size = total - lost, t[a].parent = below;
        if (a == old) break;
        /* The former parent follows, with the parts of its subtree that came before and after this child's. */
        int32_t next_up = t[up].parent, next_before = t[up].previous, next_last = t[up].last;
        int32_t next_after = next_last == last ? after : t[next_last].next;
        follow(t, end, up);
        end = before;
        if (next_last != last) follow(t, end, after), end = next_last;
        below = a, a = up, arc = old_arc, lost = size;
        up = next_up, before = next_before, last = next_last, after = next_after;
    }
    for (int32_t a = old; a >= 0; a = t[a].parent) t[a].last = end;
    attach(t, top, parent, apex);
}

/* Links and potentials from `tree`. */
static void build(Network *g, Node *t) {
    int32_t root = g->nodes - 1;
    for (int32_t a = 0; a <= root; a++) t[a] = (Node){-1, 1, a, a, a};
    for (int32_t a = 0; a < root; a++) {
        int32_t parent = g->tails[g->tree[a]] + g->heads[g->tree[a]] - a;
        attach(t, a, parent, -1);
    }
    g->potentials[root] = 0;
    for (int32_t a = t[root].next; a != root; a = t[a].next) {
        double cost = g->costs[g->tree[a]];
        g->potentials[a] = g->potentials[t[a].parent] + (g->tails[g->tree[a]] == a ? cost : -cost);
    }
}

/* How much more can go along a node's tree arc, toward the root or away from it. */
INLINE double room(const Network *g, int32_t a, int upward) {
    int32_t arc = g->tree[a];
    return (g->tails[arc] == a) == upward ? g->highs[arc] - g->flows[arc] : g->flows[arc] - g->lows[arc];
}

INLINE void send(Network *g, int32_t arc, int forward, double amount) {
    double flow = g->flows[arc], low = g->lows[arc], high = g->highs[arc];
    if (forward) g->flows[arc] = amount >= high - flow ? high : flow + amount;
    else g->flows[arc] = amount >= flow - low ? low : flow - amount;
}

INLINE double gain(const Network *g, int64_t arc) {
    return g->potentials[g->tails[arc]] - g->potentials[g->heads[arc]] - g->costs[arc];
}

/* Change the flows of the tree, from its leaves up, so that each node sends the root what it should if it can. After a
 * small change of limits that leaves few arcs to pivot on. The caller sets the flows to the root anew. */
int faircert_rebalance(Network *g) {
    Node *t = (Node *)g->links;
    build(g, t);
    int32_t root = g->nodes - 1;
    for (int32_t a = t[root].previous; a != root; a = t[a].previous) {
        if (t[a].parent == root) continue;
        double surplus = g->inflows[a] - fmin(fmax(g->inflows[a], g->least[a]), g->greatest[a]);
        double sign = g->tails[g->tree[a]] == a ? 1 : -1, change = fmax(sign * surplus, -g->flows[g->tree[a]]);
        g->flows[g->tree[a]] += change;
        g->inflows[t[a].parent] += sign * change;
    }
    return 0;
}

/* From any feasible circulation and any spanning tree. An arc outside the tree may lie between its limits. */
int faircert_circulate(Network *g) {
    Node *t = (Node *)g->links;
    build(g, t);
    int64_t cursor = 0, block = 16 + 2 * sqrt(g->arcs);
    while (g->pivots--) {
        int32_t arc = -1;
        double best = NEGLIGIBLE;
        for (int64_t seen = 0; arc < 0 && seen < g->arcs + block; seen += block)
            for (int64_t i = 0; i < block; i++, cursor = cursor + 1 < g->arcs ? cursor + 1 : 0) {
                double each = gain(g, cursor), limit = (each > 0 ? g->highs : g->lows)[cursor];
                if ((fabs(each) > best) & (g->flows[cursor] != limit)) best = fabs(each), arc = cursor;
            }
        if (arc < 0) return OPTIMAL;

        /* The cycle runs down from the apex to `from`, over the arc, and up from `to`. Its last tightest arc leaves,
         * which is Cunningham's rule against stalling. */
        int forward = gain(g, arc) > 0;
        int32_t from = (forward ? g->tails : g->heads)[arc], to = (forward ? g->heads : g->tails)[arc];
        double down = forward ? g->highs[arc] - g->flows[arc] : g->flows[arc] - g->lows[arc], up = INFINITY, each;
        int32_t a = from, b = to, down_at = -1, up_at = -1;
        while (a != b)
            if (t[a].size < t[b].size) {
                if ((each = room(g, a, 0)) < down) down = each, down_at = a;
                a = t[a].parent;
            } else {
                if ((each = room(g, b, 1)) <= up) up = each, up_at = b;
                b = t[b].parent;
            }
        int32_t apex = a, rises = up_at >= 0 && up <= down, leaving = rises ? up_at : down_at;
        double amount = rises ? up : down;
        if (isinf(amount)) return UNBOUNDED;
        if (amount > 0) {
            send(g, arc, forward, amount);
            for (a = from; a != apex; a = t[a].parent) send(g, g->tree[a], g->tails[g->tree[a]] != a, amount);
            for (b = to; b != apex; b = t[b].parent) send(g, g->tree[b], g->tails[g->tree[b]] == b, amount);
        }
        if (leaving < 0) continue;
        int32_t top = rises ? to : from;
        detach(t, leaving, apex);
        rehang(g, t, leaving, top, rises ? from : to, arc, apex);
        a = top;
        for (int32_t left = t[top].size; left--; a = t[a].next) g->potentials[a] += rises ? best : -best;
    }
    return UNFINISHED;
}

/* ---- For each person, the others below them from whom they are steepest. ----
 *
 * People come in leaves of a k-d tree, and leaves in groups. The boxes of a group are measured together, one in each
 * vector lane, and then the people in each leaf that its box does not rule out. */

#define LANES 32
#define KEPT 3
#define EACH _Pragma("GCC unroll 8") _Pragma("GCC ivdep") for (int i = 0; i < LANES; i++)
enum { L1, L2, MAX };
typedef double Lanes[LANES];

typedef struct {
    int64_t first, last; /* The positions to search from. */
    int64_t norm, numeric, axes, groups;
    double rate, tolerance, margin, noise;
    const double *costs;               /* By axis: the length of a difference in a category. */
    const Lanes *points;               /* By leaf, then by axis. */
    const Lanes *least, *greatest;     /* By group, then by axis: the ends of each leaf's box. */
    const double *uppers;              /* By position: a person's value as the higher of a pair. */
    const Lanes *lowers, *lowest;      /* By leaf: the values as the lower of a pair. By group: each leaf's least. */
    const Lanes *least_rises;          /* By group: the least that a value in each leaf rose since the last search. */
    const double *reach;               /* By position: only those who rose less than this are compared. */
    int64_t (*found)[KEPT];
    Lanes *taken;                      /* By leaf: how many have found each person so far. */
} Tree;

INLINE double larger(double a, double b) { return a > b ? a : b; }
INLINE double smaller(double a, double b) { return a < b ? a : b; }

INLINE double extended(int norm, double total, double step) {
    return norm == L2 ? total + step * step : norm == L1 ? total + step : larger(total, step);
}

INLINE double allowed(const Tree *t, int norm, double total) {
    double gap = t->tolerance + t->rate * smaller(norm == L2 ? sqrt(total) : total, 1);
    return larger(gap - t->margin, gap / 2) + t->noise;
}

INLINE double apart(int is_box, double x, double least, double greatest) {
    return is_box ? larger(larger(least - x, x - greatest), 0) : fabs(x - least);
}

/* The Lipschitz bounds from one person to some boxes, or to people, who are boxes of no width. */
INLINE void measure(const Tree *t, int norm, int is_box, int64_t u, const Lanes *least, const Lanes *greatest,
                    double *restrict bounds) {
    const Lanes *own = t->points + u / LANES * t->axes;
    double totals[LANES] = {0};
    for (int64_t axis = 0; axis < t->numeric; axis++) {
        double x = own[axis][u % LANES];
        EACH totals[i] = extended(norm, totals[i], apart(is_box, x, least[axis][i], greatest[axis][i]));
    }
    for (int64_t axis = t->numeric; axis < t->axes; axis++) {
        double x = own[axis][u % LANES], cost = t->costs[axis];
        EACH totals[i] = extended(norm, totals[i], apart(is_box, x, least[axis][i], greatest[axis][i]) > 0 ? cost : 0);
    }
    EACH bounds[i] = allowed(t, norm, totals[i]);
}

INLINE uint32_t steeper(double value, const double *lowers, const double *bounds, double steepness) {
    uint64_t lanes = 0;
    EACH lanes |= (uint64_t)(value - lowers[i] > steepness * bounds[i]) << (uint64_t)i;
    return lanes;
}

INLINE void search_from(const Tree *t, int norm, int64_t u) {
    int64_t *found = t->found[u];
    double value = t->uppers[u], steepness[KEPT], to_boxes[LANES], bounds[LANES];
    for (int k = 0; k < KEPT; k++) steepness[k] = 1, found[k] = -1;
    for (int64_t turn = 0; turn < t->groups; turn++) {
        int64_t group = (u / LANES / LANES + turn) % t->groups, sought = 0;
        EACH sought |= (t->lowest[group][i] < value) & (t->least_rises[group][i] < t->reach[u]);
        if (!sought) continue;
        measure(t, norm, 1, u, t->least + group * t->axes, t->greatest + group * t->axes, to_boxes);
        uint32_t boxes = steeper(value, t->lowest[group], to_boxes, steepness[KEPT - 1]);
        for (; boxes; boxes &= boxes - 1) {
            int64_t box = __builtin_ctz(boxes), leaf = group * LANES + box;
            if (t->least_rises[group][box] >= t->reach[u]) continue;
            measure(t, norm, 0, u, t->points + leaf * t->axes, t->points + leaf * t->axes, bounds);
            for (uint32_t left = steeper(value, t->lowers[leaf], bounds, steepness[KEPT - 1]); left; left &= left - 1) {
                /* Of equally steep pairs the shorter is taken, since a chain of short ones implies the long one. One
                 * who is taken often counts for less: flows need many partners, and would get few in each search. */
                int i = __builtin_ctz(left), k = KEPT - 1;
                double excess = value - t->lowers[leaf][i] - bounds[i];
                double each = 1 + excess / (bounds[i] * (1 + 1e-4 * bounds[i]) * (1 + t->taken[leaf][i]));
                if (!(each > steepness[k])) continue;
                for (; k && each > steepness[k - 1]; k--) steepness[k] = steepness[k - 1], found[k] = found[k - 1];
                steepness[k] = each, found[k] = leaf * LANES + i;
            }
        }
    }
    for (int k = 0; k < KEPT && found[k] >= 0; k++) t->taken[found[k] / LANES][found[k] % LANES]++;
}

INLINE void search(Tree t) {
    for (int64_t u = t.first; u < t.last; u++)
        t.norm == L1 ? search_from(&t, L1, u) : t.norm == L2 ? search_from(&t, L2, u) : search_from(&t, MAX, u);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void search_with_avx2(const Tree *t) { search(*t); }
#endif

int faircert_steepest(const Tree *t) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return search_with_avx2(t), 0;
#endif
    return search(*t), 0;
}
