
static size_t take_size(void) {
  char *end;
  long size = strtol(*words, &end, 10);
  if (size < 0 || *end || end == *words) fail(*words, "is not a size");
  words++;
  return (size_t)size;
}

static size_t times(size_t a, size_t b) {
  if (b && a > PTRDIFF_MAX / b) fail("$name", "the sizes are too large");
  return a * b;
}

static void *take_argument(size_t bytes) {
  void *array = allocate(bytes);
  if (*words) {
    FILE *file = fopen(*words, "rb");
    if (!file) fail(*words, "cannot be opened");
    if (fread(array, 1, bytes, file) != bytes || fgetc(file) != EOF) fail(*words, "does not have the size of its argument");
    fclose(file);
    words++;
  }
  return array;
}

static bool save_result(const void *array, size_t bytes) {
  if (!*words) return false;
  FILE *file = fopen(*words, "wb");
  if (!file || fwrite(array, 1, bytes, file) != bytes || fclose(file)) fail(*words, "cannot be written");
  words++;
  return true;
}
