/* What is withheld from the providers that get it wrong. */
#include "lib/tap.h"
#include "mpi/btl/verbs/provider.h"

#include <sys/stat.h>
#include <unistd.h>

static enum ibv_atomic_cap atomics_of(uint32_t vendor, unsigned release)
{
    struct ibv_device_attr device = {.vendor_id = vendor, .atomic_cap = IBV_ATOMIC_HCA};
    verbs_provider_restrict(release, &device, &(uint32_t){0});
    return device.atomic_cap;
}

static void broadcom_has_atomics_once_they_add(void)
{
    CHECK_EQUAL(atomics_of(0x14e4, 0), IBV_ATOMIC_NONE);
    CHECK_EQUAL(atomics_of(0x14e4, 46), IBV_ATOMIC_NONE);
    CHECK_EQUAL(atomics_of(0x14e4, 47), IBV_ATOMIC_HCA);
    CHECK_EQUAL(atomics_of(0x02c9, 44), IBV_ATOMIC_HCA);
}

static uint32_t inline_on_broadcom(unsigned release)
{
    uint32_t size = 96;
    verbs_provider_restrict(release, &(struct ibv_device_attr){.vendor_id = 0x14e4}, &size);
    return size;
}

static void broadcom_has_no_inline_data_where_it_may_be_pushed_wrongly(void)
{
    CHECK(inline_on_broadcom(46) == 96 && inline_on_broadcom(57) == 96);
    CHECK(inline_on_broadcom(47) == 0 && inline_on_broadcom(56) == 0);
    CHECK(inline_on_broadcom(0) == 0);
}

static void write_number(const char *path, unsigned number)
{
    FILE *file = fopen(path, "we");
    if (CHECK(file)) {
        fprintf(file, "%#06x\n", number);
        fclose(file);
    }
}

static bool is_too_old(unsigned release, unsigned vendor, unsigned part)
{
    write_number("device/vendor", vendor);
    write_number("device/device", part);
    return verbs_provider_is_too_old(release, &(struct ibv_device){.ibdev_path = "."});
}

static void newer_broadcom_chips_need_a_newer_provider(void)
{
    char folder[] = "/tmp/skiff-provider-XXXXXX";
    if (!CHECK(mkdtemp(folder) && chdir(folder) == 0 && mkdir("device", S_IRWXU) == 0))
        return;
    CHECK(is_too_old(44, 0x14e4, 0x1760) && is_too_old(49, 0x14e4, 0xd818));
    CHECK(!is_too_old(52, 0x14e4, 0x1760));
    CHECK(!is_too_old(44, 0x14e4, 0x16d7) && !is_too_old(44, 0x14e4, 0x1750));
    CHECK(!is_too_old(44, 0x14e4, 0x1807) && !is_too_old(44, 0x15b3, 0x1760));
    CHECK(unlink("device/vendor") == 0 && unlink("device/device") == 0);
    CHECK(rmdir("device") == 0 && rmdir(folder) == 0);
}

int main(void)
{
    TEST(broadcom_has_atomics_once_they_add);
    TEST(broadcom_has_no_inline_data_where_it_may_be_pushed_wrongly);
    TEST(newer_broadcom_chips_need_a_newer_provider);
    return tap_done();
}
