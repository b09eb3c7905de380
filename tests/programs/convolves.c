/* rankle_convolve against this program's own sums, and every mistake that it must refuse.
 * With ON_GPU the arrays are on the emulated card. */
#include <rankle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                            \
    if (!(condition)) {                                                             \
        fprintf(stderr, "line %d; last error: %s\n", __LINE__, rankle_last_error()); \
        exit(1);                                                                    \
    }
#define REFUSED(call, words) \
    CHECK((call) == RANKLE_ERROR_USAGE && strstr(rankle_last_error(), words))

#ifdef ON_GPU
#include <cuda_emulation.h>

static void *place(const void *from, size_t size_bytes) {
    CUdeviceptr address;
    CHECK(!cuMemAlloc_v2(&address, size_bytes) && !cuMemcpyHtoD_v2(address, from, size_bytes));
    return (void *)address;
}
static void fetch(void *to, void *from, size_t size_bytes) {
    CHECK(!cuMemcpyDtoH_v2(to, (CUdeviceptr)from, size_bytes));
}
#else
static void *place(const void *from, size_t size_bytes) {
    return memcpy(malloc(size_bytes), from, size_bytes);
}
static void fetch(void *to, void *from, size_t size_bytes) { memcpy(to, from, size_bytes); }
#endif

enum { MOST = 1 << 14 };
typedef union {
    float f32[MOST];
    uint16_t f16[MOST];
    int8_t i8[MOST];
    int32_t i32[MOST];
} Array;

/* Whole numbers below 2048, which every type holds exactly. */
static uint16_t half_of(int number) {
    int size = abs(number), exponent = 25;
    if (size == 0) return 0;
    for (; size < 1024; size *= 2) exponent--;
    return (number < 0) << 15 | exponent << 10 | (size - 1024);
}

static void *place_numbers(int *numbers, size_t count, int element) {
    static Array array;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = rand() % 7 - 3;
        if (element == RANKLE_CONV_F32) array.f32[i] = numbers[i];
        if (element == RANKLE_CONV_F16) array.f16[i] = half_of(numbers[i]);
        if (element == RANKLE_CONV_I8) array.i8[i] = numbers[i];
    }
    return place(&array, count * (element == RANKLE_CONV_F32 ? 4 : element == RANKLE_CONV_F16 ? 2 : 1));
}

static void agrees(rankle_conv_shape s, int element) {
    static int pixels[MOST], taps[MOST];
    static Array found;
    size_t height = s.height + 2 * s.padding_height - s.filter_height + 1;
    size_t width = s.width + 2 * s.padding_width - s.filter_width + 1;
    size_t outputs = s.batch * s.filters * height * width;
    size_t terms = s.channels * s.filter_height * s.filter_width;
    size_t output_bytes = outputs * (element == RANKLE_CONV_F16 ? 2 : 4);
    void *input = place_numbers(pixels, s.batch * s.channels * s.height * s.width, element);
    void *weights = place_numbers(taps, s.filters * terms, element);
    void *output = place(memset(&found, 0x7f, sizeof found), output_bytes);
    CHECK(rankle_convolve(&s, element, input, weights, output, 0) == 0);
    fetch(&found, output, output_bytes);
    for (size_t i = 0; i < outputs; i++) {
        size_t plane = i / width / height;
        int sum = 0;
        for (size_t term = 0; term < terms; term++) {
            size_t line = term / s.filter_width;
            size_t channel = plane / s.filters * s.channels + line / s.filter_height;
            size_t y = i / width % height + line % s.filter_height - s.padding_height;
            size_t x = i % width + term % s.filter_width - s.padding_width;
            if (y < s.height && x < s.width)
                sum += pixels[(channel * s.height + y) * s.width + x] *
                       taps[plane % s.filters * terms + term];
        }
        CHECK(element == RANKLE_CONV_F32   ? found.f32[i] == sum
              : element == RANKLE_CONV_F16 ? found.f16[i] == half_of(sum)
                                           : found.i32[i] == sum);
    }
}

static void refuses_mistakes(void) {
    static float zeros[64];
    rankle_conv_shape s = {1, 1, 8, 8, 1, 3, 3, 1, 1};
    float *input = place(zeros, 256), *weights = place(zeros, 36), *output = place(zeros, 256);
    int f32 = RANKLE_CONV_F32;
    REFUSED(rankle_convolve(NULL, f32, input, weights, output, 0), "the shape is a null");
    REFUSED(rankle_convolve(&s, f32, NULL, weights, output, 0), "the input is a null");
    REFUSED(rankle_convolve(&s, f32, input, NULL, output, 0), "weights is a null");
    REFUSED(rankle_convolve(&s, f32, input, weights, NULL, 0), "the output is a null");
    REFUSED(rankle_convolve(&s, 0, input, weights, output, 0), "no element type 0");
    REFUSED(rankle_convolve(&s, f32, input, weights, output, -1), "-1 threads");
    REFUSED(rankle_convolve(&s, f32, (char *)input + 2, weights, output, 0), "not aligned");
    REFUSED(rankle_convolve(&s, f32, input, weights, input, 0), "the input overlaps");
    REFUSED(rankle_convolve(&s, f32, input, output + 55, output, 0), "weights overlaps");
#ifdef ON_GPU
    REFUSED(rankle_convolve(&s, f32, zeros, weights, output, 0), "the input is not where");
    REFUSED(rankle_convolve(&s, f32, input, weights, zeros, 0), "the input is not where");
    REFUSED(rankle_convolve(&s, f32, input, weights + 1, output, 0), "past the end");
#endif
    s.height = s.width = s.batch = 1 << 30;
    REFUSED(rankle_convolve(&s, f32, input, weights, output, 0), "cannot fit in memory");
    s.height = -1;
    REFUSED(rankle_convolve(&s, f32, input, weights, output, 0), "the height");
}

int main(void) {
    for (int round = 0; round < 2; round++) {
#ifdef ON_GPU
        /* The second round follows a reset, which ends the kernels that the first has loaded. */
        CUcontext context;
        CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0));
        CHECK(!cuDevicePrimaryCtxReset_v2(0) && !cuCtxSetCurrent(context));
#endif
        for (int element = RANKLE_CONV_F32; element <= RANKLE_CONV_I8; element++) {
            agrees((rankle_conv_shape){2, 1, 37, 45, 3, 3, 5, 1, 2}, element);
            agrees((rankle_conv_shape){2, 11, 9, 35, 13, 3, 3, 0, 1}, element);
        }
        refuses_mistakes();
    }
    puts("agreed");
}
