// Writes 300,000 bytes through a C++ stream.
#include <mpi.h>

#include <fstream>
#include <string>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    std::ofstream file("written");
    const std::string text(100000, 'x');
    for (int i = 0; i < 3; i++) file << text;  // site: write
    file.close();
    return MPI_Finalize();
}
