/* Prints each rank's colours down to its node, and checks splits and mistakes against them. */
#include <assert.h>
#include <mpi.h>
#include <rankle.h>
#include <stdio.h>
#include <string.h>

static rankle_topology *topology;

static int colour_of(int rank, int level) {
    int colour;
    assert(rankle_topology_colour(topology, rank, level, &colour) == 0);
    return colour;
}

/* Splits the ranks of the world that are as odd as this one, or all of them for a step of 1. */
static void check_split(int level, int step) {
    int rank, size, expected_rank = 0, expected_size = 0;
    const char *name;
    MPI_Comm parent, part;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split(MPI_COMM_WORLD, rank % step, 0, &parent);
    assert(rankle_topology_name(topology, level, &name) == 0);
    assert(rankle_topology_split(topology, name, parent, &part) == 0);
    MPI_Comm_free(&parent);
    assert((part == MPI_COMM_NULL) == (colour_of(rank, level) == RANKLE_NO_COLOUR));
    if (part == MPI_COMM_NULL) return;
    for (int other = rank % step; other < size; other += step) {
        int is_alike = colour_of(other, level) == colour_of(rank, level);
        expected_size += is_alike;
        expected_rank += is_alike && other < rank;
    }
    MPI_Comm_rank(part, &rank);
    MPI_Comm_size(part, &size);
    assert(rank == expected_rank && size == expected_size);
    MPI_Comm_free(&part);
}

static void check_refused(int code, const char *words) {
    assert(code != 0 && strstr(rankle_last_error(), words));
}

int main(int argc, char **argv) {
    int rank, size, levels, number;
    MPI_Comm part;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    check_refused(rankle_topology_open("absent.toml", MPI_COMM_WORLD, &topology), "absent.toml");
    check_refused(rankle_topology_open(NULL, MPI_COMM_NULL, &topology), "MPI_COMM_NULL");
    assert(rankle_topology_open(rank ? "unread.toml" : argv[1], MPI_COMM_WORLD, &topology) == 0);
    assert(rankle_topology_levels(topology, &levels) == 0);
    assert(rankle_topology_depth(topology, rank, &number) == 0);
    for (int level = 0; level < levels; level++) {
        assert((level < number) == (colour_of(rank, level) != RANKLE_NO_COLOUR));
        check_split(level, 1);
        check_split(level, 2);
    }
    for (int level = 0; rank == 0 && level < levels - 2; level++) {
        const char *name;
        rankle_topology_name(topology, level, &name);
        printf("%s", name);
        for (int other = 0; other < size; other++) printf(" %d", colour_of(other, level));
        printf("\n");
    }
    assert(rankle_topology_split(topology, "Site", MPI_COMM_WORLD, &part) == 0);
    MPI_Comm_free(&part);

    check_refused(rankle_topology_depth(topology, size, &number), "no rank");
    check_refused(rankle_topology_colour(topology, 0, -1, &number), "no level -1");
    check_refused(rankle_topology_levels(topology, NULL), "null pointer");
    check_refused(rankle_topology_split(topology, "shelf", MPI_COMM_WORLD, &part), "node, socket");
    check_refused(rankle_topology_split(topology, "node", MPI_COMM_NULL, &part), "MPI_COMM_NULL");
    assert(rankle_topology_close(topology) == 0);
    check_refused(rankle_topology_levels(topology, &number), "not open");
    MPI_Finalize();
}
