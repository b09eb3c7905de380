/* Finds the vertical edges of a bright square, with Sobel's filter.
 *
 *     cc edges.c $(rankle flags --c) -o edges && ./edges
 */
#include <rankle.h>
#include <stdio.h>

enum { SIDE = 8 };

int main(void) {
    float image[SIDE][SIDE] = {{0}}, edges[SIDE][SIDE];
    for (int y = 2; y < 6; y++)
        for (int x = 2; x < 6; x++) image[y][x] = 1;
    const float sobel[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};

    const rankle_conv_shape shape = {
        .batch = 1, .channels = 1, .height = SIDE, .width = SIDE,
        .filters = 1, .filter_height = 3, .filter_width = 3,
        .padding_height = 1, .padding_width = 1,
    };
    if (rankle_convolve(&shape, RANKLE_CONV_F32, image, sobel, edges, 0)) {
        fprintf(stderr, "%s\n", rankle_last_error());
        return 1;
    }
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++) printf("%3g%s", edges[y][x], x == SIDE - 1 ? "\n" : "");
}
