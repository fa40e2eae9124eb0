// The first argument picks a case.
#include <csignal>
#include <cstdio>
#include <string>
#include <unistd.h>

__global__ void fill(int *cells, int shift) {
    cells[threadIdx.x + shift] = threadIdx.x;  // the store
}

__global__ void wait_for(volatile int *flag) {
    while (*flag == 0) {}  // the spin
}

__global__ void sample(int *cells) {
    int a, b, c, d;
    asm volatile("tex.1d.v4.s32.s32 {%0, %1, %2, %3}, [%4, {%5}];"  // the fetch
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(cells), "r"(0));
    cells[0] = a + b + c + d;
}

int main(int argc, char **argv) {
    std::string name = argv[1];
    int *cells;
    cudaMalloc(&cells, 32 * sizeof(int));
    cudaMemset(cells, 0, 32 * sizeof(int));
    if (name == "nothing") return 0;
    fill<<<1, 32>>>(cells, name == "overrun" ? 8 : 0);
    if (name == "deadlock") wait_for<<<1, 32>>>(cells);
    if (name == "texture") sample<<<1, 32>>>(cells);
    if (name == "crash") raise(SIGSEGV);
    if (name == "fail") return 7;
    if (name == "echo") {
        for (int n = 2; n < argc; n++) printf("<%s>", argv[n]);
        printf("\n");
    }
    if (name == "hang") {
        printf("%d\n", getpid());
        fflush(stdout);
        pause();
    }
    if (name == "converse") {
        printf("a whole line\n");
        getchar();
        fprintf(stderr, "half");
        usleep(400000);
        fprintf(stderr, " a line\n");
    }
}
