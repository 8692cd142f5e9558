/* Parts of a short job that is repeated many times, shared among threads that wait by spinning.
 * Waking a thread would take as long as a part does. The leader waits only for parts that a helper has claimed,
 * so it needs none to turn up. */
#ifndef FLR_TEAM_H
#define FLR_TEAM_H

#include <stdatomic.h>
#include <stddef.h>

#ifdef _WIN32
#include <windows.h>
#define give_way() SwitchToThread()
#else
#include <sched.h>
#define give_way() sched_yield()
#endif

#define SPINS_PER_YIELD 4096 /* so that a thread with work gets the core, where there are too few */

/* Parts are numbered from the start, across rounds. */
typedef struct {
    atomic_ptrdiff_t offered, claimed, finished;
    atomic_int is_dismissed;
} flr_team;

static inline void team_form(flr_team *team) {
    team->offered = 0;
    team->claimed = 0;
    team->finished = 0;
    team->is_dismissed = 0;
}
static inline void team_offer(flr_team *team, ptrdiff_t n_parts) { team->offered += n_parts; }
static inline void team_finish(flr_team *team) { team->finished++; }
static inline void team_dismiss(flr_team *team) { team->is_dismissed = 1; }

/* The next part's number. Or -1: for the leader once all are finished, and for a helper once it is dismissed. */
static inline ptrdiff_t team_claim(flr_team *team, int is_leader) {
    for (unsigned spins = 1;; spins++) {
        ptrdiff_t next = team->claimed;
        if (next < team->offered) {
            if (atomic_compare_exchange_weak(&team->claimed, &next, next + 1)) return next;
        } else if (is_leader ? team->finished == team->offered : team->is_dismissed) {
            return -1;
        } else if (spins % SPINS_PER_YIELD == 0) {
            give_way();
        }
    }
}

#endif
