/* Runs $name once. To build it:

     $build

   Each file holds the bytes of an array, as numpy's `tofile` writes them. With no files, the arguments are zeros and
   the start of each result is printed. */
#include <stdio.h>
#include <stdlib.h>

#include "$name.h"

static char **words;

static void fail(const char *subject, const char *problem) {
  fprintf(stderr, "%s: %s\n", subject, problem);
  exit(1);
}

static void *allocate(size_t bytes) {
  void *memory = calloc(bytes ? bytes : 1, 1);
  if (!memory) fail("$name", "out of memory");
  return memory;
}
$helpers
int main(int count, char **command) {
  if (count != $fewest_words && count != $most_words) {
    fprintf(stderr, "usage: %s$usage\n", command[0]);
    return 2;
  }
  words = command + 1;
$body
  return 0;
}
