/* Finds the weights of $name in a safetensors file, and checks that they fit. It calls no allocator. */
#define _DEFAULT_SOURCE
#include "$name.h"

#include <string.h>

/* The names and shapes are as JSON writes them, without spaces. A checksum of 0 lets any values pass. */
static const struct {
  const char *name, *escaped_name, *dtype, *shape, *misfit;
  uint64_t bytes, width, checksum;
} wanted[$count] = {
$table};

typedef struct {
  const char *at, *end;
} text;

static bool is_space(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

static bool take(text *json, char c) {
  while (json->at < json->end && is_space(*json->at)) json->at++;
  return json->at < json->end && *json->at == c && ++json->at;
}

/* Takes all up to the next colon, comma or closing bracket that is not within a string or brackets. */
static text take_value(text *json) {
  text value = {json->at, json->at};
  size_t depth = 0;
  for (bool quoted = false; json->at < json->end; json->at++) {
    char c = *json->at;
    if (c == '"') quoted = !quoted;
    else if (quoted) json->at += c == '\\' && json->at + 1 < json->end;
    else if (c == '{' || c == '[') depth++;
    else if (!depth && (c == ':' || c == ',' || c == '}' || c == ']')) break;
    else if (c == '}' || c == ']') depth--;
  }
  value.end = json->at;
  return value;
}

/* Takes the next member of an object, after the brace or comma before it. */
static bool take_member(text *object, text *key, text *value) {
  if (!take(object, '{') && !take(object, ',')) return false;
  *key = take_value(object);
  if (!take(object, ':')) return false;
  *value = take_value(object);
  return true;
}

static bool spells(text value, const char *expected) {
  for (bool quoted = false; value.at < value.end; value.at++) {
    if (!quoted && is_space(*value.at)) continue;
    if (!*expected || *value.at != *expected++) return false;
    if (*value.at == '"') quoted = value.at + 1 < value.end && *expected;
  }
  return !*expected;
}

/* Gives UINT64_MAX for what is not a number of at most 18 digits. */
static uint64_t take_number(text *json) {
  uint64_t number = 0;
  int digits = 0;
  while (json->at < json->end && is_space(*json->at)) json->at++;
  for (; json->at < json->end && *json->at >= '0' && *json->at <= '9'; digits++) number = 10 * number + (uint64_t)(*json->at++ - '0');
  return digits && digits <= 18 ? number : UINT64_MAX;
}

/* The sum of the 64-bit words, each times an odd number that grows with its position. The last is padded with zeros. */
static uint64_t checksum(const unsigned char *data, size_t bytes) {
  uint64_t sum = 0, word, factor = 1;
  for (; bytes >= 8; data += 8, bytes -= 8, factor += 2) memcpy(&word, data, 8), sum += (word ^ word >> 29) * factor;
  word = 0;
  memcpy(&word, data, bytes);
  return (sum + (word ^ word >> 29) * factor) | 1;
}

/* Returns the offset of the tensor that an entry describes, or 0 if that is not the wanted one. */
static size_t locate(size_t index, text entry, const unsigned char *file, size_t start, size_t bytes) {
  text key, value;
  uint64_t first = UINT64_MAX, past = 0;
  bool has_dtype = false, has_shape = false;
  while (take_member(&entry, &key, &value)) {
    has_dtype |= spells(key, "\"dtype\"") && spells(value, wanted[index].dtype);
    has_shape |= spells(key, "\"shape\"") && spells(value, wanted[index].shape);
    if (spells(key, "\"data_offsets\"") && take(&value, '[')) {
      first = take_number(&value);
      past = take(&value, ',') ? take_number(&value) : 0;
    }
  }
  if (!has_dtype || !has_shape || first > past || past > bytes - start || past - first != wanted[index].bytes) return 0;
  if (wanted[index].checksum && wanted[index].checksum != checksum(file + start + first, (size_t)(past - first))) return 0;
  return start + (size_t)first;
}

/* Where the tensors start, after the header; or 0 if the file ends before that. */
static size_t start_of_data(const void *file, size_t bytes) {
  uint64_t length;
  if (bytes < 8) return 0;
  memcpy(&length, file, 8);
  return length <= bytes - 8 ? 8 + (size_t)length : 0;
}

const char *${name}_find_weights(${name}_weights *weights, const void *file, size_t bytes) {
  size_t start = start_of_data(file, bytes);
  memset(weights, 0, sizeof *weights);
  if (!start) return "this is not a safetensors file";
  text header = {(const char *)file + 8, (const char *)file + start}, key, entry;
  while (take_member(&header, &key, &entry))
    for (size_t index = 0; index < $count; index++)
      if (spells(key, wanted[index].name) || spells(key, wanted[index].escaped_name))
        weights->offsets[index] = locate(index, entry, (const unsigned char *)file, start, bytes);
  for (size_t index = 0; index < $count; index++) {
    if (!weights->offsets[index]) return wanted[index].misfit;
    if (((uintptr_t)file + weights->offsets[index]) % wanted[index].width) return "a weight is not aligned in memory";
  }
  weights->file = (const unsigned char *)file;
  return NULL;
}

int ${name}_run_on_file($raw_parameters);

int ${name}_run($parameters) {
  return ${name}_run_on_file($passed);
}

#if defined __unix__ || defined __APPLE__
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

const char *${name}_load_weights(${name}_weights *weights, const char *path) {
  struct stat status;
  int descriptor = open(path, O_RDONLY);
  memset(weights, 0, sizeof *weights);
  if (descriptor < 0) return "the file cannot be opened";
  size_t bytes = fstat(descriptor, &status) ? 0 : (size_t)status.st_size;
  void *mapping = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (mapping == MAP_FAILED) return "the file cannot be mapped into memory";
  size_t shift = -start_of_data(mapping, bytes) % 8;
  if (shift) { /* Older writers do not pad the header, so the tensors must move to be aligned. */
    void *copy = mmap(NULL, bytes + shift, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (copy != MAP_FAILED) memcpy((char *)copy + shift, mapping, bytes);
    munmap(mapping, bytes);
    if ((mapping = copy) == MAP_FAILED) return "there is no memory for the file";
  }
  const char *misfit = ${name}_find_weights(weights, (char *)mapping + shift, bytes);
  weights->mapping = mapping;
  weights->mapped_bytes = bytes + shift;
  if (misfit) ${name}_unload_weights(weights);
  return misfit;
}

void ${name}_unload_weights(${name}_weights *weights) {
  if (weights->mapping) munmap(weights->mapping, weights->mapped_bytes);
  memset(weights, 0, sizeof *weights);
}
#endif
