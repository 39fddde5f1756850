/* external32, and data representations of the program's own. */
#include "io_forms.h"

#include <pthread.h>

enum {
    COUNT = 20000, /* so many that the progress thread has a part in reading them */
    DIGITS = 7,
};

static pthread_t main_thread;

static void external32_has_the_standards_bytes(void)
{
    struct record {
        char letter;
        long number;
        double real;
    } records[2] = {{'a', -2, 1.0}, {'b', 258, -2.0}};
    const unsigned char stored[] = {'a', 0xff, 0xff, 0xff, 0xfe, 0x3f, 0xf0, 0, 0, 0, 0, 0, 0,
                                    'b', 0,    0,    1,    2,    0xc0, 0,    0, 0, 0, 0, 0, 0};
    MPI_Datatype type;
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 8, 16},
                           (MPI_Datatype[]){MPI_CHAR, MPI_LONG, MPI_DOUBLE}, &type);
    MPI_Type_commit(&type);
    MPI_File file = open_scratch();
    MPI_Status status;
    OK(MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL));
    OK(MPI_File_write_ordered(file, records, 2, type, &status));
    CHECK_EQUAL(count_of(&status, type), 2);
    CHECK_EQUAL(size_of(file), size * sizeof stored);
    unsigned char found[sizeof stored];
    OK(MPI_File_read_at(file, rank * sizeof stored, found, sizeof found, MPI_BYTE, &status));
    CHECK(memcmp(found, stored, sizeof stored) == 0);

    /* The file now ends within the second record's double. */
    OK(MPI_File_set_size(file, sizeof stored - 1));
    records[0] = records[1] = (struct record){'z', 9, 9.0};
    OK(MPI_File_read_at(file, 0, records, 2, type, &status));
    int elements = 0;
    MPI_Get_elements(&status, type, &elements);
    CHECK_EQUAL(elements, 5);
    CHECK(records[0].letter == 'a' && records[0].number == -2 && records[0].real == 1.0);
    CHECK(records[1].letter == 'b' && records[1].number == 258 && records[1].real == 9.0);
    OK(MPI_File_close(&file));
    MPI_Type_free(&type);
}

static void only_what_is_given_in_elements_is_scaled(void)
{
    MPI_Datatype types[2];
    MPI_Type_vector(2, 1, 3, MPI_LONG, &types[0]);
    MPI_Type_create_hvector(2, 1, 24, MPI_LONG, &types[1]);
    MPI_File file = open_scratch();
    OK(MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, "external32", MPI_INFO_NULL));
    for (int i = 0; i < 2; i++) {
        MPI_Aint extent = 0;
        OK(MPI_File_get_type_extent(file, types[i], &extent));
        CHECK_EQUAL(extent, i == 0 ? 16 : 28);
        MPI_Type_free(&types[i]);
    }
    OK(MPI_File_close(&file));
}

/* "decimal" holds an int as text, and cannot hold one that is negative. */

static int measure(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    CHECK(state == &main_thread);
    *extent = DIGITS;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int print_large(void *memory, MPI_Datatype type, MPI_Count count, void *file,
                       MPI_Offset position, void *state)
{
    CHECK(type == MPI_INT && pthread_equal(pthread_self(), *(pthread_t *)state));
    for (MPI_Count i = 0; i < count; i++) {
        char text[16];
        int value = ((int *)memory)[position + i];
        if (value < 0)
            return MPI_ERR_ARG;
        snprintf(text, sizeof text, "%0*d", DIGITS, value);
        memcpy((char *)file + i * DIGITS, text, DIGITS);
    }
    return MPI_SUCCESS;
}

static int scan_large(void *memory, MPI_Datatype type, MPI_Count count, void *file,
                      MPI_Offset position, void *state)
{
    CHECK(type == MPI_INT && pthread_equal(pthread_self(), *(pthread_t *)state));
    for (MPI_Count i = 0; i < count; i++) {
        char text[DIGITS + 1] = "";
        memcpy(text, (char *)file + i * DIGITS, DIGITS);
        ((int *)memory)[position + i] = (int)strtol(text, NULL, 10);
    }
    return MPI_SUCCESS;
}

static int print(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset position,
                 void *state)
{
    return print_large(memory, type, count, file, position, state);
}

static int scan(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset position,
                void *state)
{
    return scan_large(memory, type, count, file, position, state);
}

static void use_decimal(const char *name)
{
    static int values[COUNT];
    MPI_File file = open_scratch();
    view_cyclic(file, 100, MPI_INT, name);
    for (int i = 0; i < COUNT; i++)
        values[i] = (i / 100 * size + rank) * 100 + i % 100;
    OK(MPI_File_write_all(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_CLASS(MPI_File_write_all(file, &(int){-rank}, 1, MPI_INT, MPI_STATUS_IGNORE),
                size > 1 ? MPI_ERR_CONVERSION : MPI_SUCCESS);
    CHECK_CLASS(MPI_File_write(file, &(double){0}, 1, MPI_DOUBLE, MPI_STATUS_IGNORE),
                MPI_ERR_CONVERSION);

    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, name, MPI_INFO_NULL));
    MPI_Request request;
    MPI_Status status;
    OK(MPI_File_iread_at_all(file, rank, values, COUNT - size, MPI_INT, &request));
    usleep(30000);
    OK(MPI_Wait(&request, &status));
    CHECK_EQUAL(count_of(&status, MPI_INT), COUNT - size);
    for (int i = 0; i < COUNT - size; i++)
        CHECK_EQUAL(values[i], rank + i);

    char text[2 * DIGITS + 1] = "";
    view_bytes(file);
    OK(MPI_File_read_at(file, 199 * DIGITS, text, 2 * DIGITS, MPI_CHAR, MPI_STATUS_IGNORE));
    CHECK_TEXT(text, "00001990000200");
    OK(MPI_File_close(&file));
}

static void the_programs_functions_convert_on_its_own_thread(void)
{
    OK(MPI_Register_datarep("decimal", scan, print, measure, &main_thread));
    OK(MPI_Register_datarep_c("large decimal", scan_large, print_large, measure, &main_thread));
    CHECK_CLASS(MPI_Register_datarep("decimal", scan, print, measure, NULL), MPI_ERR_DUP_DATAREP);
    CHECK_CLASS(MPI_Register_datarep("native", scan, print, measure, NULL), MPI_ERR_DUP_DATAREP);
    use_decimal("decimal");
    use_decimal("large decimal");
}

static int measure_natively(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    return MPI_Type_get_extent(type, state, extent);
}

static void with_no_function_the_bytes_are_memorys(void)
{
    static MPI_Aint lower_bound;
    OK(MPI_Register_datarep("plain", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL,
                            measure_natively, &lower_bound));
    MPI_File file = open_scratch();
    view_cyclic(file, 1, MPI_INT, "plain");
    OK(MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "internal", MPI_INFO_NULL));
    int found = -1;
    OK(MPI_File_read_at(file, right, &found, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_EQUAL(found, right);
    OK(MPI_File_close(&file));
}

int main(void)
{
    main_thread = pthread_self();
    cases_begin(MPI_THREAD_SINGLE);
    CASE(external32_has_the_standards_bytes);
    CASE(only_what_is_given_in_elements_is_scaled);
    CASE(the_programs_functions_convert_on_its_own_thread);
    CASE(with_no_function_the_bytes_are_memorys);
    return cases_end();
}
