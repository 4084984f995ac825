/* Exported by pyopt for $processor. */
#ifndef ${NAME}_H
#define ${NAME}_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ${NAME}_INTERFACE_VERSION 1
#define ${NAME}_WORKSPACE_ALIGNMENT $alignment
/* The most stack that a call takes, apart from that of the C library's routines. */
#define ${NAME}_STACK_BYTES $stack
$sizes$weights
/* Returns 0, or the number of the check that failed, after which the results are undefined.

   Arrays are dense, in row order. The results and the workspace must overlap nothing. The workspace needs no contents.
   $threads

$arrays */
int ${name}_run($parameters);

/* Explains a number that ${name}_run has returned. */
static inline const char *${name}_error(int number) {
  switch (number) {
  case 0: return "no error";
$failures  default: return "no check has this number";
  }
}

#ifdef __cplusplus
}
#endif

#endif
