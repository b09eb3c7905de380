// planted_otf2 FOLDER mpi|threads|long ITERATIONS
//
// Writes FOLDER/planted.otf2 with libotf2 alone, for the reader's tests. A tick is a microsecond.
#include <otf2/otf2.h>
#include <stdlib.h>
#include <string.h>

#define NONE OTF2_UNDEFINED_UINT32
#define START 5000000000000ull
#define AT(us) w, NULL, START + shift + (us)

enum { MAIN, SEND, IRECV, WAIT, IALLREDUCE, BCAST, PUT, WRITE, PARALLEL, BARRIER, KERNEL, SOLVE, REGIONS };
static const char *const NAMES[] = {"main", "MPI_Send", "MPI_Irecv", "MPI_Wait", "MPI_Iallreduce",
    "MPI_Bcast", "MPI_Put", "pwrite", "!$omp parallel", "!$omp barrier", "stencil<<<>>>", "solve"};
enum { WORLD = 7, REVERSED, SELF, INTER };

static OTF2_Archive *archive;
static OTF2_GlobalDefWriter *defs;
static OTF2_EvtWriter *w;
// What this location adds to its times and its regions, and its local definitions take away.
static uint64_t shift;
static uint32_t local;

static OTF2_FlushType flush(void *data, OTF2_FileType type, OTF2_LocationRef at, void *caller, bool last) {
    return OTF2_FLUSH;
}

static uint32_t string(const char *text) {
    static uint32_t count;
    OTF2_GlobalDefWriter_WriteString(defs, count, text);
    return count++;
}

static void begin(uint64_t location, uint32_t group, const char *name, OTF2_LocationType type) {
    OTF2_GlobalDefWriter_WriteLocation(defs, location, string(name), type, 2, group);
    OTF2_DefWriter *own = OTF2_Archive_GetDefWriter(archive, location);
    shift = group == 1 ? 777000 : 0;
    local = group == 1 ? 100 : 0;
    if (group == 1) {
        OTF2_IdMap *map = OTF2_IdMap_Create(OTF2_ID_MAP_SPARSE, REGIONS);
        for (int region = 0; region < REGIONS; region++) OTF2_IdMap_AddIdPair(map, local + region, region);
        OTF2_DefWriter_WriteMappingTable(own, OTF2_MAPPING_REGION, map);
        OTF2_DefWriter_WriteClockOffset(own, START, -(int64_t)shift, 0);
        OTF2_DefWriter_WriteClockOffset(own, 2 * START, -(int64_t)shift, 0);
    }
    OTF2_Archive_CloseDefWriter(archive, own);
    w = OTF2_Archive_GetEvtWriter(archive, location);
}

static void enter(uint64_t us, int region) { OTF2_EvtWriter_Enter(AT(us), local + region); }
static void leave(uint64_t us, int region) { OTF2_EvtWriter_Leave(AT(us), local + region); }

// Rank 0 is location 20, and rank 1 location 10.
static void define_mpi(void) {
    uint32_t no_name = string("");
    const uint64_t locations[] = {20, 10}, ranks[] = {0, 1, 0};
    OTF2_GlobalDefWriter_WriteGroup(defs, 0, no_name, OTF2_GROUP_TYPE_COMM_LOCATIONS, OTF2_PARADIGM_MPI, 0, 2, locations);
    const int firsts[] = {0, 1, 0, 0, 1}, sizes[] = {2, 2, 0, 1, 1};
    for (int at = 0; at < 5; at++) {
        OTF2_GroupType type = sizes[at] ? OTF2_GROUP_TYPE_COMM_GROUP : OTF2_GROUP_TYPE_COMM_SELF;
        OTF2_GlobalDefWriter_WriteGroup(defs, 1 + at, no_name, type, OTF2_PARADIGM_MPI, 0, sizes[at], ranks + firsts[at]);
    }
    for (int at = 0; at < 3; at++) OTF2_GlobalDefWriter_WriteComm(defs, WORLD + at, no_name, 1 + at, NONE, 0);
    OTF2_GlobalDefWriter_WriteInterComm(defs, INTER, no_name, 4, 5, WORLD, 0);
    OTF2_GlobalDefWriter_WriteRmaWin(defs, 0, no_name, REVERSED, 0);
    OTF2_GlobalDefWriter_WriteCartDimension(defs, 0, no_name, 1, 0);
    OTF2_GlobalDefWriter_WriteCartDimension(defs, 1, no_name, 2, 0);
    OTF2_GlobalDefWriter_WriteCartTopology(defs, 0, no_name, REVERSED, 2, (const uint32_t[]){0, 1});
}

static void send_to(uint64_t us, uint32_t to, uint32_t comm, uint64_t bytes) {
    enter(us, SEND), OTF2_EvtWriter_MpiSend(AT(us), to, comm, 5, bytes), leave(us + 1, SEND);
}

static void post(uint64_t us, uint64_t request) {
    enter(us, IRECV), OTF2_EvtWriter_MpiIrecvRequest(AT(us), request), leave(us + 1, IRECV);
}

static void wait_for(uint64_t us, uint64_t end_us, uint32_t from, uint32_t comm, uint64_t bytes, uint64_t request) {
    enter(us, WAIT), OTF2_EvtWriter_MpiIrecv(AT(end_us), from, comm, 5, bytes, request), leave(end_us, WAIT);
}

static void write_mpi(void) {
    for (uint32_t rank = 0; rank < 2; rank++) {
        begin(20 - 10 * rank, rank, "Master thread", OTF2_LOCATION_TYPE_CPU_THREAD);
        enter(0, MAIN);
        if (rank == 0) {
            send_to(10, 0, REVERSED, 100), send_to(500, 0, REVERSED, 200), send_to(700, 0, INTER, 400);
            enter(800, PUT), OTF2_EvtWriter_RmaPut(AT(800), 0, 0, 64, 0), leave(801, PUT);
            enter(850, WRITE), OTF2_EvtWriter_IoOperationBegin(AT(850), 0, OTF2_IO_OPERATION_MODE_WRITE, 0, 4096, 0);
            OTF2_EvtWriter_IoOperationComplete(AT(860), 0, 4000, 0), leave(860, WRITE);
        } else {
            // The later receive completes first, and has waited for the later message.
            post(20, 0), post(30, 1), wait_for(100, 510, 1, REVERSED, 200, 1), wait_for(520, 521, 1, REVERSED, 100, 0);
            post(710, 2), wait_for(720, 721, 0, INTER, 400, 2);
            post(730, 3), send_to(740, 0, SELF, 800), wait_for(750, 751, 0, SELF, 800, 3);
        }
        uint64_t us = 1000 + 300 * rank;
        enter(us, IALLREDUCE), OTF2_EvtWriter_NonBlockingCollectiveRequest(AT(us), 9), leave(us + 1, IALLREDUCE);
        enter(us + 50, WAIT);
        OTF2_EvtWriter_NonBlockingCollectiveComplete(AT(1400), OTF2_COLLECTIVE_OP_ALLREDUCE, WORLD, NONE, 16, 16, 9);
        leave(1400, WAIT);
        enter(1500, BCAST), OTF2_EvtWriter_MpiCollectiveBegin(AT(1500));
        OTF2_EvtWriter_MpiCollectiveEnd(AT(1510), OTF2_COLLECTIVE_OP_BCAST, REVERSED, 0, 48 * rank, 24);
        leave(1510, BCAST), leave(2000, MAIN);
    }
}

static void write_long(long iterations) {
    for (uint32_t rank = 0; rank < 2; rank++) {
        begin(20 - 10 * rank, rank, "Master thread", OTF2_LOCATION_TYPE_CPU_THREAD);
        enter(0, MAIN);
        for (long at = 0; at < iterations; at++) {
            uint64_t us = 10 + 10 * at;
            post(us, at), send_to(us + 2, 1 - rank, WORLD, 8), wait_for(us + 4, us + 5, 1 - rank, WORLD, 8, at);
        }
        leave(10 + 10 * iterations, MAIN);
        OTF2_Archive_CloseEvtWriter(archive, w);
    }
}

// No MPI. The first process has a team of two, a GPU and a meter. The second is sampled.
static void write_threads(void) {
    for (uint32_t thread = 0; thread < 2; thread++) {
        begin(thread, 0, thread ? "OMP thread 1" : "Master thread", OTF2_LOCATION_TYPE_CPU_THREAD);
        if (thread == 0) enter(0, MAIN), OTF2_EvtWriter_ThreadFork(AT(100), OTF2_PARADIGM_OPENMP, 2);
        OTF2_EvtWriter_ThreadTeamBegin(AT(100), 0), enter(100, PARALLEL);
        enter(thread ? 900 : 300, BARRIER), leave(900, BARRIER);
        leave(900, PARALLEL), OTF2_EvtWriter_ThreadTeamEnd(AT(900), 0);
        if (thread == 0) OTF2_EvtWriter_ThreadJoin(AT(900), OTF2_PARADIGM_OPENMP), leave(1000, MAIN);
    }
    OTF2_GlobalDefWriter_WriteLocationGroup(defs, 2, string("GPU"), OTF2_LOCATION_GROUP_TYPE_ACCELERATOR, 1, 0);
    begin(2, 2, "stream 7", OTF2_LOCATION_TYPE_ACCELERATOR_STREAM);
    enter(200, KERNEL), leave(250, KERNEL);

    OTF2_GlobalDefWriter_WriteMetricMember(defs, 4, string("power"), string(""), OTF2_METRIC_TYPE_OTHER,
        OTF2_METRIC_ABSOLUTE_POINT, OTF2_TYPE_INT64, OTF2_BASE_DECIMAL, -3, string("W"));
    OTF2_GlobalDefWriter_WriteMetricClass(defs, 0, 1, (const uint32_t[]){4}, OTF2_METRIC_ASYNCHRONOUS, OTF2_RECORDER_KIND_ABSTRACT);
    OTF2_GlobalDefWriter_WriteMetricInstance(defs, 1, 0, 3, OTF2_SCOPE_LOCATION_GROUP, 0);
    begin(3, 0, "meter", OTF2_LOCATION_TYPE_METRIC);
    OTF2_EvtWriter_Metric(AT(400), 1, 1, (const OTF2_Type[]){OTF2_TYPE_INT64}, &(OTF2_MetricValue){.signed_int = -1500});

    OTF2_GlobalDefWriter_WriteSourceCodeLocation(defs, 0, string("solver.c"), 42);
    OTF2_GlobalDefWriter_WriteCallingContext(defs, 0, MAIN, NONE, NONE);
    OTF2_GlobalDefWriter_WriteCallingContext(defs, 1, SOLVE, 0, 0);
    OTF2_GlobalDefWriter_WriteCallingContext(defs, 2, WRITE, NONE, 1);
    begin(4, 1, "Master thread", OTF2_LOCATION_TYPE_CPU_THREAD);
    OTF2_EvtWriter_CallingContextSample(AT(10), 1, 2, 0);
    OTF2_EvtWriter_CallingContextEnter(AT(20), 2, 2), OTF2_EvtWriter_CallingContextLeave(AT(50), 2);
    OTF2_EvtWriter_MeasurementOnOff(AT(600), OTF2_MEASUREMENT_OFF);
    OTF2_EvtWriter_MeasurementOnOff(AT(700), OTF2_MEASUREMENT_ON);
    OTF2_EvtWriter_CallingContextSample(AT(1000), 0, 1, 0);
}

int main(int count, char **arguments) {
    if (count != 4) return 2;
    archive = OTF2_Archive_Open(arguments[1], "planted", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
        OTF2_CHUNK_SIZE_MIN, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &(OTF2_FlushCallbacks){flush, NULL}, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    // So that the sizes of collectives are counted as Score-P does.
    OTF2_Archive_SetCreator(archive, "Score-P 8.4");
    OTF2_Archive_OpenEvtFiles(archive), OTF2_Archive_OpenDefFiles(archive);
    defs = OTF2_Archive_GetGlobalDefWriter(archive);

    OTF2_GlobalDefWriter_WriteClockProperties(defs, 1000000, START, 2000, OTF2_UNDEFINED_TIMESTAMP);
    for (uint32_t at = 0; at < 2; at++) {
        OTF2_GlobalDefWriter_WriteSystemTreeNode(defs, at, string(at ? "n1" : "n0"), string("node"), NONE);
        OTF2_GlobalDefWriter_WriteLocationGroup(defs, at, string("Process"), OTF2_LOCATION_GROUP_TYPE_PROCESS, at, NONE);
    }
    uint32_t file = string("solver.c");
    for (uint32_t at = 0; at < REGIONS; at++) {
        OTF2_RegionRole role = at == PARALLEL ? OTF2_REGION_ROLE_PARALLEL : at == BARRIER ? OTF2_REGION_ROLE_BARRIER
            : at == WRITE ? OTF2_REGION_ROLE_FILE_IO : OTF2_REGION_ROLE_FUNCTION;
        OTF2_Paradigm paradigm = at == PARALLEL || at == BARRIER ? OTF2_PARADIGM_OPENMP
            : at >= SEND && at <= PUT ? OTF2_PARADIGM_MPI : OTF2_PARADIGM_COMPILER;
        uint32_t name = string(NAMES[at]);
        OTF2_GlobalDefWriter_WriteRegion(defs, at, name, name, NONE, role, paradigm, 0, file, 10 * at + 1, 0);
    }

    if (strcmp(arguments[2], "threads") == 0) write_threads();
    else if (strcmp(arguments[2], "mpi") == 0) write_mpi(), define_mpi();
    else write_long(atol(arguments[3])), define_mpi();
    return OTF2_Archive_Close(archive) != OTF2_SUCCESS;
}
