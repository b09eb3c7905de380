// conv_peers SECONDS THREADS BATCH CHANNELS SIDE FILTERS FILTER_SIDE
//
// Times one f32 convolution, padded to keep its size, in oneDNN and, for a single filter, in OpenCV.
// Prints each peer's median in seconds, as JSON. Each gets its best conditions: nothing is
// allocated, planned or reordered while the clock runs.
#include <omp.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <dnnl.hpp>
#include <functional>
#include <opencv2/imgproc.hpp>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

namespace {
using dnnl::memory;
using Tag = memory::format_tag;

struct Case {
    double duration_s;
    long batch, channels, side, filters, filter_side;
    std::vector<float> input, weights, output;
};

double now_s() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double median_s(double duration_s, const std::function<void()> &call) {
    call();
    std::vector<double> samples;
    for (double end_s = now_s() + duration_s; samples.size() < 3 || now_s() < end_s;) {
        double start_s = now_s();
        call();
        samples.push_back(now_s() - start_s);
    }
    std::sort(samples.begin(), samples.end());
    return samples[samples.size() / 2];
}

// A peer that computed something else would be no peer.
void check_and_clear(Case &c) {
    const long side = c.side, taps = c.filter_side * c.filter_side;
    for (long index = 0; index < long(c.output.size()); index += 997) {
        long plane = index / (side * side), image = plane / c.filters, filter = plane % c.filters;
        double sum = 0;
        for (long term = 0; term < c.channels * taps; term++) {
            long y = index / side % side + term % taps / c.filter_side - c.filter_side / 2;
            long x = index % side + term % c.filter_side - c.filter_side / 2;
            if (std::min(x, y) >= 0 && std::max(x, y) < side)
                sum += c.input[((image * c.channels + term / taps) * side + y) * side + x] *
                       c.weights[filter * c.channels * taps + term];
        }
        if (!(std::abs(c.output[index] - sum) < 1e-2)) throw std::runtime_error("a peer is wrong");
    }
    std::fill(c.output.begin(), c.output.end(), NAN);
}

// With Tag::any, oneDNN chooses the images' layout too.
double time_onednn(Case &c, Tag layout) {
    dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    dnnl::stream stream(engine);
    const memory::dims input = {c.batch, c.channels, c.side, c.side},
                       weights = {c.filters, c.channels, c.filter_side, c.filter_side},
                       output = {c.batch, c.filters, c.side, c.side}, strides = {1, 1},
                       padding = {c.filter_side / 2, c.filter_side / 2};
    auto floats = [](memory::dims sizes, Tag tag) {
        return memory::desc(sizes, memory::data_type::f32, tag);
    };
#define CONVOLUTION                                                                              \
    dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_auto, floats(input, layout), \
        floats(weights, Tag::any), floats(output, layout), strides, padding, padding
#if DNNL_VERSION_MAJOR < 3
    dnnl::convolution_forward::primitive_desc plan({CONVOLUTION}, engine);
#else
    dnnl::convolution_forward::primitive_desc plan(engine, CONVOLUTION);
#endif
    memory plain_input(floats(input, Tag::nchw), engine, c.input.data()),
        plain_weights(floats(weights, Tag::oihw), engine, c.weights.data()),
        plain_output(floats(output, Tag::nchw), engine, c.output.data()),
        own_input(plan.src_desc(), engine), own_weights(plan.weights_desc(), engine),
        own_output(plan.dst_desc(), engine);
    auto reorder = [&](memory from, memory to) {
        dnnl::reorder(from, to).execute(stream, from, to);
        stream.wait();
    };
    reorder(plain_input, own_input);
    reorder(plain_weights, own_weights);
    dnnl::convolution_forward convolution(plan);
    const std::unordered_map<int, memory> arrays = {
        {DNNL_ARG_SRC, own_input}, {DNNL_ARG_WEIGHTS, own_weights}, {DNNL_ARG_DST, own_output}};
    double time_s = median_s(c.duration_s, [&] {
        convolution.execute(stream, arrays);
        stream.wait();
    });
    reorder(own_output, plain_output);
    check_and_clear(c);
    return time_s;
}

double time_opencv(Case &c) {
    cv::Mat input(c.side, c.side, CV_32F, c.input.data()),
        weights(c.filter_side, c.filter_side, CV_32F, c.weights.data()),
        output(c.side, c.side, CV_32F, c.output.data());
    double time_s = median_s(c.duration_s, [&] {
        cv::filter2D(input, output, CV_32F, weights, {-1, -1}, 0, cv::BORDER_CONSTANT);
    });
    check_and_clear(c);
    return time_s;
}
}  // namespace

int main(int count, char **words) {
    if (count != 8) return std::fputs("error: the first line of the source has the usage\n", stderr), 2;
    auto number = [&](int index) { return std::stol(words[index]); };
    omp_set_num_threads(number(2));
    cv::setNumThreads(number(2));
    Case c{std::stod(words[1]), number(3), number(4), number(5), number(6), number(7), {}, {}, {}};
    c.input.resize(c.batch * c.channels * c.side * c.side);
    c.weights.resize(c.filters * c.channels * c.filter_side * c.filter_side);
    c.output.resize(c.batch * c.filters * c.side * c.side, NAN);
    std::minstd_rand source;
    for (auto *array : {&c.input, &c.weights})
        for (float &value : *array) value = std::uniform_real_distribution<float>(-1, 1)(source);

    std::printf("{");
    if (c.batch * c.channels * c.filters == 1) std::printf("\"OpenCV\": %g, ", time_opencv(c));
    std::printf("\"oneDNN\": %g, ", time_onednn(c, Tag::any));
    std::printf("\"oneDNN, NCHW\": %g}\n", time_onednn(c, Tag::nchw));
}
