
/* Where the weights lie in a safetensors file. ${name}_weights.c defines what uses this. */
typedef struct {
  const unsigned char *file;
  size_t offsets[$count];
  void *mapping;
  size_t mapped_bytes;
} ${name}_weights;

/* Finds the weights in a file that is in memory, and stays there. Returns NULL, or why the file does not fit. */
const char *${name}_find_weights(${name}_weights *weights, const void *file, size_t bytes);

#if defined __unix__ || defined __APPLE__
/* As ${name}_find_weights, for a file that it maps into memory. */
const char *${name}_load_weights(${name}_weights *weights, const char *path);
void ${name}_unload_weights(${name}_weights *weights);
#endif
