/* Classifies an image with a plan that save_resnet.py saved. It links
 * only the runtime.
 *
 *   classify PLAN IMAGE.ppm */

#include <gemcut-c/runtime.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { IMAGE, SCORES, MOST_BUFFERS = 3, SHOWN = 5 };

static void require(int holds, const char *complaint) {
  if (!holds) {
    fprintf(stderr, "%s\n", complaint);
    exit(1);
  }
}

static void check(GemcutStatus status) {
  require(status == GEMCUT_OK, gemcutLastError());
}

static void checkHip(hipError_t status) {
  require(status == hipSuccess, hipGetErrorName(status));
}

/* The next number of a PPM header, with the white space that ends it. */
static long readNumber(FILE *file) {
  char word[16];
  while (fscanf(file, " %1[#]", word) == 1)
    require(fscanf(file, "%*[^\n]") != EOF, "the image is cut short");
  require(fscanf(file, "%15s%*c", word) == 1, "the image is cut short");
  return strtol(word, NULL, 10);
}

/* Three bytes a pixel. The plan itself scales them. */
static unsigned char *readImage(const char *path, int64_t height,
                                int64_t width) {
  FILE *file = fopen(path, "rb");
  require(file != NULL, "cannot open the image");
  require(fgetc(file) == 'P' && fgetc(file) == '6', "the image is no PPM file");
  require(readNumber(file) == width && readNumber(file) == height,
          "the image is not of the plan's size");
  require(readNumber(file) == 255, "the image has not 8 bits a colour");
  size_t count = (size_t)(3 * height * width);
  unsigned char *pixels = malloc(count);
  require(pixels != NULL, "out of memory");
  require(fread(pixels, 1, count, file) == count, "the image is cut short");
  fclose(file);
  return pixels;
}

static void launch(const GemcutPlan *plan, unsigned char *pixels,
                   float *scores) {
  void *buffers[MOST_BUFFERS];
  size_t count = gemcutPlanBufferCount(plan);
  for (size_t i = 0; i < count; ++i)
    checkHip(hipMalloc(&buffers[i], gemcutPlanBufferBytes(plan, i)));
  hipStream_t stream;
  checkHip(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  GemcutModule *module;
  /* This puts the weights on the device too. */
  check(gemcutModuleLoad(plan, &module));

  checkHip(hipMemcpyHtoDAsync(buffers[IMAGE], pixels,
                              gemcutPlanBufferBytes(plan, IMAGE), stream));
  check(gemcutModuleLaunch(module, buffers, count, stream));
  checkHip(hipMemcpyDtoHAsync(scores, buffers[SCORES],
                              gemcutPlanBufferBytes(plan, SCORES), stream));
  checkHip(hipStreamSynchronize(stream));

  gemcutModuleDestroy(module);
  for (size_t i = 0; i < count; ++i)
    checkHip(hipFree(buffers[i]));
  checkHip(hipStreamDestroy(stream));
}

/* The scores are probabilities, so none is below the -1 of a printed one. */
static void printBest(float *scores, size_t classes) {
  for (size_t shown = 0; shown < SHOWN && shown < classes; ++shown) {
    size_t best = 0;
    for (size_t i = 1; i < classes; ++i)
      if (scores[i] > scores[best])
        best = i;
    printf("class %zu: %.3f\n", best, scores[best]);
    scores[best] = -1;
  }
}

int main(int argc, char **argv) {
  require(argc == 3, "usage: classify PLAN IMAGE.ppm");
  GemcutPlan *plan;
  check(gemcutPlanLoad(argv[1], &plan));
  const int64_t *shape = gemcutPlanBufferShape(plan, IMAGE);
  size_t count = gemcutPlanBufferCount(plan);
  require(count > SCORES && count <= MOST_BUFFERS &&
              gemcutPlanBufferRank(plan, IMAGE) == 3 && shape[2] == 3 &&
              strcmp(gemcutPlanBufferType(plan, IMAGE), "u8") == 0 &&
              strcmp(gemcutPlanBufferType(plan, SCORES), "f32") == 0,
          "the plan does not turn an image's bytes into f32 scores");

  unsigned char *pixels = readImage(argv[2], shape[0], shape[1]);
  size_t classes = gemcutPlanBufferBytes(plan, SCORES) / sizeof(float);
  float *scores = malloc(classes * sizeof(float));
  require(scores != NULL, "out of memory");
  launch(plan, pixels, scores);
  printBest(scores, classes);

  free(scores);
  free(pixels);
  gemcutPlanDestroy(plan);
  return 0;
}
