/* The calls on datatypes and operators, as one rank sees them. It prints TAP. */
#include "lib/tap.h"

#include <complex.h>
#include <limits.h>
#include <mpi.h>

enum {
    LIST_MAX = 16
};

#define CHECK_CLASS(call, expected) CHECK_EQUAL(class_of(call), expected)
#define INTS(...) ((const int[]){__VA_ARGS__})
#define BYTES(...) ((const MPI_Aint[]){__VA_ARGS__})
#define COUNTS(...) ((const MPI_Count[]){__VA_ARGS__})

static int class_of(int code)
{
    int class = MPI_SUCCESS;
    MPI_Error_class(code, &class);
    return class;
}

static void append(char *text, const char *separator, long long number)
{
    sprintf(text + strlen(text), "%s%lld", separator, number);
}

/* Checks which of the ints 0, 1, 2... a type selects, and its contents, in the form
 * "integers | addresses | large counts". It frees the type. */
static void check_type(MPI_Datatype type, int combiner, const char *selected, const char *contents)
{
    int numbers[4 * LIST_MAX];
    for (int i = 0; i < 4 * LIST_MAX; i++)
        numbers[i] = i;
    int received[LIST_MAX];
    int count = 0;
    MPI_Status status;
    MPI_Type_commit(&type);
    MPI_Sendrecv(numbers, 1, type, 0, 0, received, LIST_MAX, MPI_INT, 0, 0, MPI_COMM_SELF, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    char text[256] = "";
    for (int i = 0; i < count; i++)
        append(text, i ? " " : "", received[i]);
    CHECK_TEXT(text, selected);

    MPI_Count lengths[4];
    MPI_Aint addresses[LIST_MAX];
    MPI_Count counts[LIST_MAX];
    MPI_Datatype parts[LIST_MAX];
    int made_by = 0;
    MPI_Type_get_envelope_c(type, &lengths[0], &lengths[1], &lengths[2], &lengths[3], &made_by);
    MPI_Type_get_contents_c(type, LIST_MAX, LIST_MAX, LIST_MAX, LIST_MAX, numbers, addresses,
                            counts, parts);
    text[0] = '\0';
    for (int kind = 0; kind < 3; kind++) {
        for (int i = 0; i < lengths[kind]; i++)
            append(text, i ? " " : "",
                   kind == 0   ? numbers[i]
                   : kind == 1 ? addresses[i]
                               : counts[i]);
        sprintf(text + strlen(text), "%s", kind < 2 ? "|" : "");
    }
    CHECK_TEXT(text, contents);
    CHECK_EQUAL(made_by, combiner);
    CHECK(lengths[3] > 0 && parts[0] == MPI_INT);
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
}

static void each_constructor_selects_its_data_and_keeps_its_arguments(void)
{
    MPI_Datatype type;
    MPI_Type_dup(MPI_INT, &type);
    check_type(type, MPI_COMBINER_DUP, "0", "||");
    MPI_Type_contiguous(3, MPI_INT, &type);
    check_type(type, MPI_COMBINER_CONTIGUOUS, "0 1 2", "3||");
    MPI_Type_vector(2, 2, 5, MPI_INT, &type);
    check_type(type, MPI_COMBINER_VECTOR, "0 1 5 6", "2 2 5||");
    MPI_Type_create_hvector(2, 1, 12, MPI_INT, &type);
    check_type(type, MPI_COMBINER_HVECTOR, "0 3", "2 1|12|");
    MPI_Type_indexed(2, INTS(1, 2), INTS(7, 3), MPI_INT, &type);
    check_type(type, MPI_COMBINER_INDEXED, "7 3 4", "2 1 2 7 3||");
    MPI_Type_create_hindexed(2, INTS(1, 2), BYTES(8, 0), MPI_INT, &type);
    check_type(type, MPI_COMBINER_HINDEXED, "2 0 1", "2 1 2|8 0|");
    MPI_Type_create_indexed_block(2, 1, INTS(4, 9), MPI_INT, &type);
    check_type(type, MPI_COMBINER_INDEXED_BLOCK, "4 9", "2 1 4 9||");
    MPI_Type_create_hindexed_block(2, 1, BYTES(4, 12), MPI_INT, &type);
    check_type(type, MPI_COMBINER_HINDEXED_BLOCK, "1 3", "2 1|4 12|");
    MPI_Type_create_struct(2, INTS(1, 1), BYTES(0, 8), (MPI_Datatype[]){MPI_INT, MPI_2INT}, &type);
    check_type(type, MPI_COMBINER_STRUCT, "0 2 3", "2 1 1|0 8|");
    MPI_Type_create_resized(MPI_INT, -4, 16, &type);
    check_type(type, MPI_COMBINER_RESIZED, "0", "|-4 16|");
    MPI_Type_create_subarray(2, INTS(3, 4), INTS(2, 2), INTS(1, 2), MPI_ORDER_C, MPI_INT, &type);
    check_type(type, MPI_COMBINER_SUBARRAY, "6 7 10 11", "2 3 4 2 2 1 2 12||");
    MPI_Type_create_darray(2, 1, 1, INTS(7), INTS(MPI_DISTRIBUTE_CYCLIC),
                           INTS(MPI_DISTRIBUTE_DFLT_DARG), INTS(2), MPI_ORDER_C, MPI_INT, &type);
    check_type(type, MPI_COMBINER_DARRAY, "1 3 5", "2 1 1 7 18 19 2 12||");
}

static void large_count_constructors_give_back_large_counts(void)
{
    MPI_Datatype type;
    MPI_Type_create_hvector_c(2, 1, 12, MPI_INT, &type);
    int number = 0;
    CHECK_CLASS(MPI_Type_get_envelope(type, &number, &number, &number, &number), MPI_ERR_TYPE);
    check_type(type, MPI_COMBINER_HVECTOR, "0 3", "||2 1 12");
    MPI_Type_indexed_c(2, COUNTS(1, 2), COUNTS(7, 3), MPI_INT, &type);
    check_type(type, MPI_COMBINER_INDEXED, "7 3 4", "||2 1 2 7 3");
    MPI_Type_create_subarray_c(1, COUNTS(9), COUNTS(2), COUNTS(5), MPI_ORDER_C, MPI_INT, &type);
    check_type(type, MPI_COMBINER_SUBARRAY, "5 6", "1 12||9 2 5");
}

static void a_type_of_terabytes_is_measured_in_large_counts(void)
{
    MPI_Datatype type;
    MPI_Type_vector_c(1LL << 40, 1, 2, MPI_DOUBLE, &type);
    int size = 0;
    MPI_Count large = 0;
    MPI_Type_size(type, &size);
    MPI_Type_size_c(type, &large);
    CHECK_EQUAL(size, MPI_UNDEFINED);
    CHECK_EQUAL(large, 1LL << 43);

    MPI_Status status = {0};
    MPI_Status_set_elements_c(&status, MPI_DOUBLE, (1LL << 40) + 5);
    MPI_Get_elements_c(&status, type, &large);
    MPI_Get_count(&status, type, &size);
    CHECK_EQUAL(large, (1LL << 40) + 5);
    CHECK_EQUAL(size, MPI_UNDEFINED);

    MPI_Datatype beyond;
    CHECK_CLASS(MPI_Type_contiguous(INT_MAX, type, &beyond), MPI_ERR_ARG);
    MPI_Type_free(&type);
}

static void check_elements(const MPI_Status *status, MPI_Datatype type, int elements, int count,
                           int bytes)
{
    int narrow = -1;
    MPI_Count wide = -1;
    MPI_Get_elements(status, type, &narrow);
    MPI_Get_elements_c(status, type, &wide);
    CHECK(narrow == elements && wide == elements);
    MPI_Get_count(status, type, &narrow);
    CHECK_EQUAL(narrow, count);
    MPI_Get_count(status, MPI_BYTE, &narrow);
    CHECK_EQUAL(narrow, bytes);
}

static void elements_that_are_set_read_back_the_same(void)
{
    MPI_Datatype triple;
    MPI_Datatype mixed; /* a char, two doubles and three ints */
    MPI_Status status = {0};
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_create_struct(3, (int[]){1, 2, 1}, (MPI_Aint[]){0, 8, 24},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, triple}, &mixed);
    MPI_Status_set_elements(&status, triple, 6);
    check_elements(&status, triple, 6, 2, 24);
    MPI_Status_set_elements_x(&status, triple, 7);
    check_elements(&status, triple, 7, MPI_UNDEFINED, 28);
    MPI_Status_set_elements_c(&status, mixed, 6);
    check_elements(&status, mixed, 6, 1, 29);
    MPI_Status_set_elements(&status, mixed, 10);
    check_elements(&status, mixed, 10, MPI_UNDEFINED, 29 + 1 + 16 + 4);
    CHECK_CLASS(MPI_Status_set_elements_c(&status, mixed, LLONG_MAX / 2), MPI_ERR_COUNT);
    MPI_Type_free(&mixed);
    MPI_Type_free(&triple);
}

static void a_part_outlives_its_handle_and_can_be_had_again(void)
{
    MPI_Datatype part;
    MPI_Datatype whole;
    int count = 0;
    MPI_Type_vector(2, 1, 3, MPI_INT, &part);
    MPI_Type_contiguous(2, part, &whole);
    MPI_Type_free(&part);
    MPI_Type_get_contents(whole, 1, 0, 1, &count, NULL, &part);
    MPI_Type_free(&whole);
    check_type(part, MPI_COMBINER_VECTOR, "0 3", "2 1 3||");
}

static void a_freed_handle_is_refused_until_the_next_type_takes_it(void)
{
    MPI_Datatype type;
    int size = 0;
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Datatype copy = type;
    MPI_Type_free(&type);
    CHECK_CLASS(MPI_Type_size(copy, &size), MPI_ERR_TYPE);
    MPI_Type_contiguous(3, MPI_INT, &type);
    CHECK(type == copy);
    MPI_Type_free(&type);
}

static void types_have_names(void)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length = 0;
    MPI_Datatype type;
    MPI_Type_get_name(MPI_DOUBLE_INT, name, &length);
    CHECK_TEXT(name, "MPI_DOUBLE_INT");
    MPI_Type_get_name(MPI_DATATYPE_NULL, name, &length);
    CHECK_TEXT(name, "MPI_DATATYPE_NULL");
    MPI_Type_dup(MPI_INT, &type);
    MPI_Type_get_name(type, name, &length);
    CHECK_EQUAL(length, 0);
    MPI_Type_set_name(type, "particle");
    MPI_Type_get_name(type, name, &length);
    CHECK_TEXT(name, "particle");
    MPI_Type_free(&type);
}

static void types_are_found_by_kind_size_and_pair(void)
{
    MPI_Datatype type;
    MPI_Datatype again;
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
    CHECK(type == again);
    double sum = 1;
    MPI_Reduce_local(&(double){2}, &sum, 1, type, MPI_SUM);
    CHECK(sum == 3);
    CHECK_CLASS(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Type_create_f90_integer(99, &type), MPI_ERR_ARG);
    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    CHECK(type == MPI_COMPLEX16);
    MPI_Type_get_value_index(MPI_SHORT, MPI_INT, &type);
    CHECK(type == MPI_SHORT_INT);
}

static void pack_appends_and_refuses_to_overrun(void)
{
    char packed[12];
    int position = 0;
    MPI_Pack(&(int){7}, 1, MPI_INT, packed, sizeof packed, &position, MPI_COMM_SELF);
    MPI_Pack(&(double){0.5}, 1, MPI_DOUBLE, packed, sizeof packed, &position, MPI_COMM_SELF);
    CHECK_CLASS(MPI_Pack("x", 1, MPI_CHAR, packed, sizeof packed, &position, MPI_COMM_SELF),
                MPI_ERR_TRUNCATE);
    CHECK_EQUAL(position, sizeof packed);

    double half = 0;
    position = sizeof(int);
    MPI_Unpack(packed, sizeof packed, &position, &half, 1, MPI_DOUBLE, MPI_COMM_SELF);
    CHECK(half == 0.5);
    CHECK_CLASS(MPI_Unpack(packed, sizeof packed, &position, &half, 1, MPI_CHAR, MPI_COMM_SELF),
                MPI_ERR_TRUNCATE);
}

static void check_external(const void *value, MPI_Datatype type, const char *expected, void *back)
{
    unsigned char packed[32];
    char text[2 * sizeof packed + 1] = "";
    MPI_Aint size = 0;
    MPI_Aint position = 0;
    MPI_Pack_external("external32", value, 1, type, packed, sizeof packed, &size);
    for (MPI_Aint i = 0; i < size; i++)
        sprintf(text + 2 * i, "%02x", packed[i]);
    CHECK_TEXT(text, expected);
    MPI_Unpack_external("external32", packed, size, &position, back, 1, type);
    MPI_Pack_external_size("external32", 1, type, &size);
    CHECK_EQUAL(position, size);
}

static void external32_has_the_sizes_and_forms_of_the_standard(void)
{
    long number = 0;
    long double real = 0;
    float complex point = 0;
    check_external(&(long){-2}, MPI_LONG, "fffffffe", &number);
    check_external(&(long double){-1.5L}, MPI_LONG_DOUBLE, "bfff8000000000000000000000000000",
                   &real);
    check_external(&(float complex){1 + 2 * I}, MPI_C_FLOAT_COMPLEX, "3f80000040000000", &point);
    CHECK(number == -2 && real == -1.5L && point == 1 + 2 * I);
    MPI_Aint size = 0;
    CHECK_CLASS(MPI_Pack_external_size("native", 1, MPI_INT, &size), MPI_ERR_UNSUPPORTED_DATAREP);
}

/* The count leaves a remainder after vectors of any width. */
enum {
    OPERANDS = 101
};

#define CHECK_OP(c_type, type, op, expression)                                                     \
    do {                                                                                           \
        c_type left[OPERANDS];                                                                     \
        c_type right[OPERANDS];                                                                    \
        c_type result[OPERANDS];                                                                   \
        for (int i = 0; i < OPERANDS; i++) {                                                       \
            left[i] = (c_type)((int)tap_random(9) - 4);                                            \
            result[i] = right[i] = (c_type)((int)tap_random(9) - 4);                               \
        }                                                                                          \
        MPI_Reduce_local(left, result, OPERANDS - 1, type, op);                                    \
        for (int i = 0; i < OPERANDS; i++) {                                                       \
            c_type a = left[i];                                                                    \
            c_type b = right[i];                                                                   \
            tap_check(result[i] == (i < OPERANDS - 1 ? (c_type)(expression) : b),                  \
                      #op " on " #type, __FILE__, __LINE__);                                       \
        }                                                                                          \
    } while (0)

#define CHECK_NUMBER(c_type, type)                                                                 \
    CHECK_OP(c_type, type, MPI_SUM, a + b);                                                        \
    CHECK_OP(c_type, type, MPI_PROD, 1LL * a * b)

#define CHECK_REAL(c_type, type)                                                                   \
    CHECK_NUMBER(c_type, type);                                                                    \
    CHECK_OP(c_type, type, MPI_MIN, a < b ? a : b);                                                \
    CHECK_OP(c_type, type, MPI_MAX, a > b ? a : b)

#define DEFINE_INTEGER_CHECK(c_type, type)                                                         \
    static void check_##c_type(void)                                                               \
    {                                                                                              \
        CHECK_REAL(c_type, type);                                                                  \
        CHECK_OP(c_type, type, MPI_BAND, (a & b));                                                 \
        CHECK_OP(c_type, type, MPI_BOR, a | b);                                                    \
        CHECK_OP(c_type, type, MPI_BXOR, a ^ b);                                                   \
        CHECK_OP(c_type, type, MPI_LAND, (a && b));                                                \
        CHECK_OP(c_type, type, MPI_LOR, a || b);                                                   \
        CHECK_OP(c_type, type, MPI_LXOR, !a != !b);                                                \
    }

DEFINE_INTEGER_CHECK(int8_t, MPI_SIGNED_CHAR)
DEFINE_INTEGER_CHECK(uint8_t, MPI_UINT8_T)
DEFINE_INTEGER_CHECK(short, MPI_SHORT)
DEFINE_INTEGER_CHECK(uint16_t, MPI_UNSIGNED_SHORT)
DEFINE_INTEGER_CHECK(int, MPI_INT)
DEFINE_INTEGER_CHECK(long, MPI_LONG)
DEFINE_INTEGER_CHECK(uint64_t, MPI_UINT64_T)

static void operators_work_on_integers(void)
{
    check_int8_t();
    check_uint8_t();
    check_short();
    check_uint16_t();
    check_int();
    check_long();
    check_uint64_t();
    CHECK_OP(unsigned, MPI_UNSIGNED, MPI_MAX, a > b ? a : b);
}

static void operators_work_on_real_and_complex_numbers(void)
{
    CHECK_REAL(float, MPI_FLOAT);
    CHECK_REAL(double, MPI_DOUBLE);
    CHECK_REAL(long double, MPI_LONG_DOUBLE);
    CHECK_NUMBER(float complex, MPI_C_FLOAT_COMPLEX);
    double complex product = 3 + 4 * I;
    MPI_Reduce_local(&(double complex){1 + 2 * I}, &product, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD);
    CHECK(product == -5 + 10 * I);
}

static void maxloc_takes_the_lower_index_of_a_tie(void)
{
    struct {
        double value;
        int index;
    } left[] = {{1, 5}, {2, 1}, {3, 9}}, right[] = {{2, 7}, {2, 4}, {3, 2}};
    MPI_Reduce_local(left, right, 3, MPI_DOUBLE_INT, MPI_MAXLOC);
    CHECK(right[0].index == 7 && right[1].index == 1 && right[2].index == 2);
    MPI_Reduce_local(left, right, 1, MPI_DOUBLE_INT, MPI_MINLOC);
    CHECK(right[0].value == 1 && right[0].index == 5);
}

static void bad_arguments_raise_their_classes(void)
{
    MPI_Datatype type = MPI_INT;
    MPI_Op op = MPI_SUM;
    double in = 0;
    double out = 0;
    int position = 0;
    CHECK_CLASS(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Op_free(&op), MPI_ERR_OP);
    CHECK_CLASS(MPI_Op_create(NULL, true, &op), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Reduce_local(&in, &out, 1, MPI_DOUBLE, MPI_BXOR), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce_local(&in, &out, 1, MPI_DOUBLE, MPI_REPLACE), MPI_ERR_OP);
    CHECK_CLASS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_indexed(1, NULL, INTS(0), MPI_INT, &type), MPI_ERR_ARG);
    CHECK_CLASS(
        MPI_Type_create_struct(1, INTS(1), BYTES(0), (MPI_Datatype[]){MPI_DATATYPE_NULL}, &type),
        MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Type_create_subarray(1, INTS(4), INTS(2), INTS(3), MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_create_darray(4, 0, 1, INTS(8), INTS(MPI_DISTRIBUTE_BLOCK), INTS(2),
                                       INTS(0), MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_CLASS(MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL), MPI_ERR_TYPE);
    MPI_Type_contiguous(1, MPI_INT, &type);
    CHECK_CLASS(MPI_Pack(&in, 1, type, &out, sizeof out, &position, MPI_COMM_SELF), MPI_ERR_TYPE);
    MPI_Type_free(&type);
}

static void nesting_is_limited_before_the_stack_is(void)
{
    MPI_Datatype type;
    MPI_Datatype outer;
    int depth = 1;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    for (; MPI_Type_contiguous(1, type, &outer) == MPI_SUCCESS; depth++) {
        MPI_Type_free(&type);
        type = outer;
    }
    CHECK_EQUAL(depth, 4096);
    int packed[2] = {0};
    int position = 0;
    MPI_Type_commit(&type);
    MPI_Pack(INTS(1, 2, 3), 1, type, packed, sizeof packed, &position, MPI_COMM_SELF);
    CHECK_EQUAL(packed[1], 3);
    MPI_Type_free(&type);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    TEST(each_constructor_selects_its_data_and_keeps_its_arguments);
    TEST(large_count_constructors_give_back_large_counts);
    TEST(a_type_of_terabytes_is_measured_in_large_counts);
    TEST(elements_that_are_set_read_back_the_same);
    TEST(a_part_outlives_its_handle_and_can_be_had_again);
    TEST(a_freed_handle_is_refused_until_the_next_type_takes_it);
    TEST(types_have_names);
    TEST(types_are_found_by_kind_size_and_pair);
    TEST(pack_appends_and_refuses_to_overrun);
    TEST(external32_has_the_sizes_and_forms_of_the_standard);
    TEST(operators_work_on_integers);
    TEST(operators_work_on_real_and_complex_numbers);
    TEST(maxloc_takes_the_lower_index_of_a_tie);
    TEST(bad_arguments_raise_their_classes);
    TEST(nesting_is_limited_before_the_stack_is);
    MPI_Finalize();
    return tap_done();
}
