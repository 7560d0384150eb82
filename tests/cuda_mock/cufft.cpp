// A mock of cuFFT: batched real transforms in two dimensions, straight from their definition.
#include <complex>
#include <vector>

#include "driver.h"

namespace {

using Complex = std::complex<float>;
enum Result { DONE = 0, INVALID_PLAN = 1, INVALID_ARGUMENT = 4, EXEC_FAILED = 6 };
enum Type { REAL_TO_COMPLEX = 0x2a, COMPLEX_TO_REAL = 0x2c };

struct Plan {
    size_t height, width, batch;
    Type type;
    Stream* stream;

    size_t bins() const { return width / 2 + 1; }
};

std::mutex mutex;
std::map<int, Plan> plans;
int last_handle;

std::vector<Complex> turns(size_t count, int sign) {
    std::vector<Complex> turns;
    for (size_t step = 0; step < count; step++) turns.emplace_back(std::polar(1.0, sign * 2 * M_PI * step / count));
    return turns;
}

// The sum of `term(n)` times turn `n * k`.
template <class Term> Complex wave(const std::vector<Complex>& turns, size_t k, Term term) {
    double real = 0, imaginary = 0;
    for (size_t n = 0, turn = 0; n < turns.size(); n++, turn += turn + k < turns.size() ? k : k - turns.size()) {
        const Complex a = term(n), b = turns[turn];
        real += a.real() * b.real() - a.imag() * b.imag();
        imaginary += a.real() * b.imag() + a.imag() * b.real();
    }
    return Complex(real, imaginary);
}

void transform_columns(const Plan& plan, int sign, Complex* spectrum) {
    const std::vector<Complex> down = turns(plan.height, sign), before(spectrum, spectrum + plan.height * plan.bins());
    for (size_t bin = 0; bin < before.size(); bin++) {
        const Complex* column = &before[bin % plan.bins()];
        spectrum[bin] = wave(down, bin / plan.bins(), [&](size_t y) { return column[y * plan.bins()]; });
    }
}

void forward(const Plan& plan, const float* pixels, Complex* spectrum) {
    const std::vector<Complex> across = turns(plan.width, -1);
    for (size_t bin = 0; bin < plan.height * plan.bins(); bin++) {
        const float* row = pixels + bin / plan.bins() * plan.width;
        spectrum[bin] = wave(across, bin % plan.bins(), [&](size_t x) { return row[x]; });
    }
    transform_columns(plan, -1, spectrum);
}

// Like cuFFT, this overwrites its input.
void inverse(const Plan& plan, Complex* spectrum, float* pixels) {
    transform_columns(plan, 1, spectrum);
    const std::vector<Complex> across = turns(plan.width, 1);
    for (size_t pixel = 0; pixel < plan.height * plan.width; pixel++) {
        const Complex* row = spectrum + pixel / plan.width * plan.bins();
        const auto bin = [&, bins = plan.bins()](size_t k) { return k < bins ? row[k] : std::conj(row[plan.width - k]); };
        pixels[pixel] = wave(across, pixel % plan.width, bin).real();
    }
}

Result execute(int handle, Type type, float* pixels, Complex* spectra) {
    Lock lock(mutex);
    if (!plans.count(handle) || plans[handle].type != type) return INVALID_PLAN;
    if ((uintptr_t)pixels % sizeof(Complex) || (uintptr_t)spectra % sizeof(Complex)) return INVALID_ARGUMENT;
    const Plan plan = plans[handle];
    // Queueing may wait for the GPU's thread, which takes this lock.
    lock.unlock();
    const Status status = mock_enqueue(plan.stream, [=] {
        if (Lock lock(mutex); !plans.count(handle)) die("an FFT plan was destroyed while it had work queued");
        for (size_t image = 0; image < plan.batch; image++) {
            float* real = pixels + image * plan.height * plan.width;
            Complex* spectrum = spectra + image * plan.height * plan.bins();
            type == REAL_TO_COMPLEX ? forward(plan, real, spectrum) : inverse(plan, spectrum, real);
        }
    });
    return status ? EXEC_FAILED : DONE;
}

}  // namespace

extern "C" {

Result cufftPlanMany(int* handle, int rank, int* sides, int* in_layout, int, int, int* out_layout, int, int, Type type,
                     int batch) {
    if (rank != 2 || in_layout || out_layout || batch < 1) return INVALID_ARGUMENT;
    Lock lock(mutex);
    plans[*handle = ++last_handle] = {(size_t)sides[0], (size_t)sides[1], (size_t)batch, type, nullptr};
    return DONE;
}

Result cufftSetStream(int handle, Stream* stream) {
    Lock lock(mutex);
    if (!plans.count(handle)) return INVALID_PLAN;
    plans[handle].stream = stream;
    return DONE;
}

Result cufftDestroy(int handle) {
    Lock lock(mutex);
    return plans.erase(handle) ? DONE : INVALID_PLAN;
}

Result cufftExecR2C(int handle, float* pixels, Complex* spectra) { return execute(handle, REAL_TO_COMPLEX, pixels, spectra); }
Result cufftExecC2R(int handle, Complex* spectra, float* pixels) { return execute(handle, COMPLEX_TO_REAL, pixels, spectra); }

}  // extern "C"
