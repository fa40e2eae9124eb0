// Texture references, as programs used them before CUDA 12. Prints what is wrong.
#include <stdio.h>

texture<int2> pairs;
static texture<float, 2> image;
namespace { texture<unsigned char, 1, cudaReadModeNormalizedFloat> bytes; }
namespace scan { texture<short, 3> volume; }
using scan::volume;

__device__ int second(texture<int2> from, int i) { return tex1Dfetch(from, i).y; }

enum Source { PAIRS, IMAGE, BYTES, VOLUME };

__global__ void fetch(Source source, float x, float y, float z, float *out) {
    if (source == PAIRS) *out = second(pairs, x);
    if (source == IMAGE) *out = tex2D(image, x, y);
    if (source == BYTES) *out = tex1Dfetch(bytes, (int)x);
    if (source == VOLUME) *out = tex3D(volume, x, y, z);
}

template <class T, size_t count> T *uploaded(const T (&values)[count]) {
    T *data;
    cudaMalloc(&data, sizeof values);
    cudaMemcpy(data, values, sizeof values, cudaMemcpyHostToDevice);
    return data;
}

float fetched(Source source, float x, float y = 0, float z = 0) {
    float value, *out = uploaded({-1.0f});
    fetch<<<1, 1>>>(source, x, y, z, out);
    cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

#define CHECK(condition) if (!(condition)) puts(#condition)

int main() {
    int *numbers = uploaded({1, 2, 3, 4, 5, 6});
    cudaBindTexture(0, pairs, numbers, 4 * sizeof(int));
    CHECK(fetched(PAIRS, 1) == 4 && fetched(PAIRS, 2) == 0 && fetched(PAIRS, -1) == 0);
    cudaBindTexture(NULL, &pairs, numbers + 2, &pairs.channelDesc);
    CHECK(fetched(PAIRS, 1) == 6);
    cudaBindTexture(0, bytes, uploaded<unsigned char>({51, 255}), 2);
    CHECK(fetched(BYTES, 0) == 0.2f && fetched(BYTES, 1) == 1);

    const float pixels[2][4] = {{1, 2, 3, 4}, {10, 20, 30, 40}};
    cudaArray *array;
    cudaMallocArray(&array, &image.channelDesc, 4, 2);
    cudaMemcpyToArray(array, 0, 0, pixels, sizeof pixels, cudaMemcpyHostToDevice);
    cudaBindTextureToArray(image, array);
    CHECK(fetched(IMAGE, 2.9f, 1) == 30);
    CHECK(fetched(IMAGE, -3, 0) == 1 && fetched(IMAGE, 9, 9) == 40);
    image.filterMode = cudaFilterModeLinear;
    CHECK(fetched(IMAGE, 0.75f, 1) == 6.875f);
    image.filterMode = cudaFilterModePoint, image.normalized = true;
    image.addressMode[0] = cudaAddressModeWrap;
    CHECK(fetched(IMAGE, 1.3f, 0.6f) == 20 && fetched(IMAGE, -0.1f, 0) == 4);
    image.addressMode[0] = cudaAddressModeMirror;
    CHECK(fetched(IMAGE, 1.3f, 0.6f) == 30 && fetched(IMAGE, -0.1f, 0) == 1);
    image.addressMode[1] = cudaAddressModeBorder;
    CHECK(fetched(IMAGE, 0.5f, 1.1f) == 0);
    image.normalized = false;
    cudaBindTexture2D(0, image, uploaded({1.f, 2.f, 0.f, 3.f, 4.f, 0.f}), 2, 2, 12);
    CHECK(fetched(IMAGE, 5, 1) == 4);

    short voxels[] = {0, -1, -2, -3, -4, -5, -6, -7, -8, -9, -10, -11};
    cudaMalloc3DArray(&array, &volume.channelDesc, {3, 2, 2});
    cudaMemcpy3DParms copy = {NULL, {}, {voxels, 6, 3, 2}, array, {}, {}, {3, 2, 2}};
    copy.kind = cudaMemcpyHostToDevice;
    cudaMemcpy3D(&copy);
    cudaBindTextureToArray(volume, array);
    CHECK(fetched(VOLUME, 2, 0, 1) == -8);
    cudaUnbindTexture(pairs);
    CHECK(fetched(PAIRS, 0) == 0 && cudaFreeArray(array) == cudaSuccess);
}
