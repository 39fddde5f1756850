#include "mpi/btl/verbs/provider.h"

#include "base/host.h"

#include <stdlib.h>

/* PCI vendors. */
enum {
    MICROSOFT = 0x1414,
    BROADCOM = 0x14e4,
    VMWARE = 0x15ad,
    HUAWEI = 0x19e5,
    AMAZON = 0x1d0f,
};

enum {
    HNS_INLINE_MAX = 32,
    BNXT_LAST_WITHOUT_PUSH = 46,
    /* The releases that first got these right on bnxt_re. */
    BNXT_FETCH_ADD = 47,
    BNXT_GENERATION_7 = 52,
    BNXT_PUSH = 57,
};

void verbs_provider_restrict(unsigned release, struct ibv_device_attr *device, uint32_t *inline_max)
{
    switch (device->vendor_id) {
    case BROADCOM:
        if (release < BNXT_FETCH_ADD) /* the operand goes in the wrong field */
            device->atomic_cap = IBV_ATOMIC_NONE;
        if (release < BNXT_PUSH && (release == 0 || release > BNXT_LAST_WITHOUT_PUSH))
            *inline_max = 0; /* it is pushed to the wrong places in the adapter's page */
        break;
    case HUAWEI: /* it grants any size, and then has no room for more than this */
        *inline_max = HNS_INLINE_MAX;
        break;
    case MICROSOFT:
    case VMWARE: /* these post the address of inline data, and not its bytes */
        *inline_max = 0;
        break;
    default:
        break;
    }
}

/* Returns 0 for a device that is not on PCI. */
static unsigned long pci_number(const struct ibv_device *device, const char *file)
{
    char *line = host_read_line("%s/device/%s", device->ibdev_path, file);
    unsigned long number = line ? strtoul(line, NULL, 16) : 0;
    free(line);
    return number;
}

/* bnxt_re takes whatever its kernel driver has, and would give the BCM57608 and later chips the
 * doorbells and retransmission tables of the earlier ones, whose numbers these are. */
bool verbs_provider_is_too_old(unsigned release, const struct ibv_device *device)
{
    if (release >= BNXT_GENERATION_7 || pci_number(device, "vendor") != BROADCOM)
        return false;
    unsigned long part = pci_number(device, "device");
    return !(part <= 0x1752 || (part >= 0x1800 && part <= 0x1809) ||
             (part >= 0xd800 && part <= 0xd804));
}

const char *verbs_provider_unfit_kind(const struct ibv_device *device)
{
    switch (device->transport_type) {
    case IBV_TRANSPORT_IB:
        return NULL;
    case IBV_TRANSPORT_IWARP:
        return "an iWARP adapter";
    case IBV_TRANSPORT_USNIC:
    case IBV_TRANSPORT_USNIC_UDP:
        return "a usNIC adapter";
    default:
        return pci_number(device, "vendor") == AMAZON ? "an EFA adapter" : "of an unknown kind";
    }
}
