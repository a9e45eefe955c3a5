/* An LD_AUDIT module. envforge opens the real libraries by their paths, so a search path cannot put
 * the stand-ins first; this answers every request for one of their names. */
#define _GNU_SOURCE
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

unsigned la_version(unsigned version) { return LAV_CURRENT; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", FOLDER, basename(name));
    return stage == LA_SER_ORIG && !access(path, R_OK) ? strdup(path) : (char *)name;
}
