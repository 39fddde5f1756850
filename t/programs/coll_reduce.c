/* Every collective that reduces, with an operator that commutes and one that does not. */
#include "coll_trial.h"

enum {
    PEERS_MAX = 128,
    UNTOUCHED = 0x7e7e7e7e,
};

/* The function scale * x + shift. Composing two is associative, and their order shows. The datatype
 * leaves out the gap, and so has a lower bound other than its data's. */
struct line {
    unsigned gap;
    unsigned scale;
    unsigned shift;
};

static MPI_Datatype line_type;
static MPI_Op compose_op;

/* What a trial reduces: lines by composing them, or unsigned ints by summing. */
struct operands {
    bool lines;
    MPI_Datatype type;
    MPI_Op op;
    int length;
    void *mine;
    void *result;
    const void *sent;
};

static struct line compose(struct line first, struct line second)
{
    return (struct line){second.gap, first.scale * second.scale,
                         first.shift * second.scale + second.shift};
}

static void compose_all(void *in, void *inout, int *count, MPI_Datatype *type)
{
    expect(*type == line_type, "the operator was given another type", 0);
    for (int i = 0; i < *count; i++)
        ((struct line *)inout)[i] = compose(((struct line *)in)[i], ((struct line *)inout)[i]);
}

static struct line operand(int group, int rank, int index)
{
    unsigned seed = trial.number + (unsigned)(group * PEERS_MAX + rank) * 0x9e3779b1U;
    return (struct line){UNTOUCHED, 2 * (seed + (unsigned)index) + 1,
                         seed * seed ^ (unsigned)index};
}

static size_t element_size(const struct operands *operands)
{
    return operands->lines ? sizeof(struct line) : sizeof(unsigned);
}

static struct operands prepare(int length, bool in_place)
{
    bool lines = mix(trial.number, 4) % 2;
    struct operands operands = {.lines = lines,
                                .type = lines ? line_type : MPI_UNSIGNED,
                                .op = lines ? compose_op : MPI_SUM,
                                .length = length};
    size_t size = ((size_t)length + 1) * element_size(&operands);
    operands.mine = malloc(size);
    operands.result = malloc(size);
    expect(operands.mine && operands.result, "no memory", 0);
    memset(operands.result, UNTOUCHED & 0xff, size);
    operands.sent = in_place ? MPI_IN_PLACE : operands.mine;
    void *input = in_place ? operands.result : operands.mine;
    for (int i = 0; i < length; i++) {
        if (lines)
            ((struct line *)input)[i] = operand(trial.group, trial.rank, i);
        else
            ((unsigned *)input)[i] = operand(trial.group, trial.rank, i).shift;
    }
    return operands;
}

/* The result must be so many elements from the first on, reduced over the lowest so many ranks. */
static void check_and_free(struct operands *operands, int first, int count, int ranks)
{
    for (int i = 0; i < count && ranks > 0; i++) {
        struct line composed = {UNTOUCHED, 1, 0};
        unsigned sum = 0;
        for (int rank = 0; rank < ranks; rank++) {
            composed = compose(composed, operand(trial.other, rank, first + i));
            sum += operand(trial.other, rank, first + i).shift;
        }
        const char *got = (char *)operands->result + (size_t)i * element_size(operands);
        const void *expected = operands->lines ? (void *)&composed : (void *)&sum;
        expect(memcmp(got, expected, element_size(operands)) == 0,
               operands->lines ? "wrong line" : "wrong sum", i);
    }
    size_t end = (size_t)(operands->sent == MPI_IN_PLACE ? operands->length : count) *
                 element_size(operands);
    expect(((unsigned *)operands->result)[end / sizeof(unsigned)] == UNTOUCHED, "overran", count);
    free(operands->mine);
    free(operands->result);
}

static void try_reduce(void)
{
    struct operands data = prepare(trial.count, trial.in_place && trial.is_root);
    COLLECTIVE(Reduce, Ireduce, trial.faces_root ? data.sent : NULL,
               trial.is_root ? data.result : NULL, trial.count, data.type, data.op, trial.root,
               trial.comm);
    check_and_free(&data, 0, trial.is_root ? trial.count : 0, trial.peers);
}

static void try_allreduce(void)
{
    struct operands data = prepare(trial.count, trial.in_place);
    COLLECTIVE(Allreduce, Iallreduce, data.sent, data.result, trial.count, data.type, data.op,
               trial.comm);
    check_and_free(&data, 0, trial.count, trial.peers);
}

static void try_scan(void)
{
    struct operands data = prepare(trial.count, trial.in_place);
    COLLECTIVE(Scan, Iscan, data.sent, data.result, trial.count, data.type, data.op, trial.comm);
    check_and_free(&data, 0, trial.count, trial.rank + 1);
}

static void try_exscan(void)
{
    struct operands data = prepare(trial.count, trial.in_place);
    COLLECTIVE(Exscan, Iexscan, data.sent, data.result, trial.count, data.type, data.op,
               trial.comm);
    check_and_free(&data, 0, trial.count, trial.rank);
}

static void try_reduce_scatter(void)
{
    int counts[PEERS_MAX] = {0};
    int first = 0;
    int left = trial.count;
    for (int rank = 0; rank < trial.size; rank++) {
        int share = (int)(mix(trial.number, (unsigned)rank) % 3) * (trial.count / trial.size + 1);
        counts[rank] = rank == trial.size - 1 || share > left ? left : share;
        left -= counts[rank];
        first += rank < trial.rank ? counts[rank] : 0;
    }
    struct operands data = prepare(trial.count, trial.in_place);
    COLLECTIVE(Reduce_scatter, Ireduce_scatter, data.sent, data.result, counts, data.type, data.op,
               trial.comm);
    check_and_free(&data, first, counts[trial.rank], trial.peers);
}

/* Both groups of an intercommunicator must give the same number of elements. */
static void try_reduce_scatter_block(void)
{
    int count =
        (trial.count + trial.size * trial.peers - 1) / (trial.size * trial.peers) * trial.peers;
    struct operands data = prepare(count * trial.size, trial.in_place);
    COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, data.sent, data.result, count,
               data.type, data.op, trial.comm);
    check_and_free(&data, count * trial.rank, count, trial.peers);
}

/* The terms differ so much in size that a sum's rounding depends on their order. */
static void try_same_bits(void)
{
    size_t size = (size_t)trial.count * sizeof(float);
    float *terms = malloc(3 * size + 1);
    expect(terms, "no memory", 0);
    float *sums = terms + trial.count;
    float *others = sums + trial.count;
    for (int i = 0; i < trial.count; i++) {
        unsigned bits = mix((unsigned)i, (unsigned)trial.rank);
        terms[i] = (float)((int)(bits % 2001) - 1000) / (float)(1 + bits % 99991);
    }
    COLLECTIVE(Allreduce, Iallreduce, terms, sums, trial.count, MPI_FLOAT, MPI_SUM, trial.comm);
    MPI_Allreduce(terms, others, trial.count, MPI_FLOAT, MPI_SUM, trial.comm);
    expect(memcmp(sums, others, size) == 0, "two calls differ", 0);
    MPI_Bcast(others, trial.count, MPI_FLOAT, trial.root, trial.comm);
    expect(memcmp(sums, others, size) == 0, "two ranks differ", 0);
    free(terms);
}

int main(int argc, char **argv)
{
    static const struct trial_kind kinds[] = {
        {"reduce", try_reduce, false},
        {"allreduce", try_allreduce, false},
        {"reduce_scatter", try_reduce_scatter, false},
        {"reduce_scatter_block", try_reduce_scatter_block, false},
        {"scan", try_scan, true},
        {"exscan", try_exscan, true},
        {"same bits", try_same_bits, true},
        {0},
    };
    MPI_Init(&argc, &argv);
    MPI_Datatype fields;
    MPI_Type_create_indexed_block(1, 2, (int[]){1}, MPI_UNSIGNED, &fields);
    MPI_Type_create_resized(fields, 0, sizeof(struct line), &line_type);
    MPI_Type_free(&fields);
    MPI_Type_commit(&line_type);
    MPI_Op_create(compose_all, false, &compose_op);
    int status = try_all(argc, argv, kinds);
    MPI_Op_free(&compose_op);
    MPI_Type_free(&line_type);
    MPI_Finalize();
    return status;
}
