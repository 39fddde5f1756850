/* The MCA keys and the variables with which other launchers are set up. */
#include "base/alloc.h"
#include "run/plan/option_table.h"

#include <string.h>

/* "ssh : rsh" is a list of choices. */
static char *set_first_agent(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    const char *end = strstr(value, " : ");
    char *first = xstrndup(value, end ? (size_t)(end - value) : strlen(value));
    char *error = parser_apply(parser, "agent", first);
    free(first);
    return error;
}

static char *set_port(struct parser *parser, const struct option *option, const char *value)
{
    uint32_t *number = (void *)((char *)parser->options + option->detail);
    if (text_to_number(value, 1, UINT16_MAX, number))
        return NULL;
    return xasprintf("\"%s\" is not a number from 1 to %d", value, UINT16_MAX);
}

static const struct option keys[] = {
    {.help = "MCA keys for hosts and placement"},
    MEANS("orte_default_hostfile", "FILE", "--default-hostfile $"),
    MEANS("rmaps_base_mapping_policy", "POLICY", "--map-by $"),
    MEANS("hwloc_base_binding_policy", "PART", "--bind-to $"),
    IF_TRUE("rmaps_base_oversubscribe", "--oversubscribe"),
    IF_TRUE("rmaps_base_no_oversubscribe", "--nooversubscribe"),
    IF_TRUE("hwloc_base_report_bindings", "--report-bindings"),
    IGNORED("orte_keep_fqdn_hostnames", "VALUE", "names are used as they are given"),

    {.help = "MCA keys for the launch"},
    {"plm_rsh_agent pls_rsh_agent orte_rsh_agent", "COMMAND", set_first_agent, 0,
     "--agent, with the first of \"a : b\""},
    MEANS("plm_rsh_args", "WORDS", "--agent-args $"),
    MEANS("plm_rsh_num_concurrent pls_rsh_num_concurrent", "N", "--fanout $"),
    IF_TRUE("plm_rsh_no_tree_spawn", "--no-tree"),

    {.help = "MCA keys for transports"},
    {"btl", "LIST", apply_btl, 0, "--btl, less what only Open MPI has"},
    MEANS("btl_tcp_if_include", "LIST", "--tcp-include $"),
    MEANS("btl_tcp_if_exclude", "LIST", "--tcp-exclude $"),
    {"btl_tcp_port_min_v4", "PORT", set_port, FIELD(port_first), "the first of --tcp-ports"},
    {"btl_tcp_port_range_v4", "N", set_port, FIELD(port_count), "the number of them"},
    MEANS("btl_openib_if_include", "DEVICES", "--verbs-device $"),
    MEANS("btl_openib_ib_service_level", "N", "--verbs-level $"),
    MEANS("btl_openib_pkey", "KEY", "--verbs-pkey $"),

    {.help = "MCA keys for output, signals and failures"},
};

static const struct option variables[] = {
    {.help = "Variables"},
    MEANS("SKIFF_AGENT", "COMMAND", "--agent $"),
    MEANS("MPIEXEC_TIMEOUT", "SECONDS", "--timeout $"),
    MEANS("MPIEXEC_PORT_RANGE", "FIRST:LAST", "--tcp-ports $"),
    MEANS("MPIEXEC_UNIVERSE_SIZE", "N", "--universe-size $"),
    MEANS("HYDRA_HOST_FILE", "FILE", "--default-hostfile $"),
};

const struct option_list compat_keys = {keys, COUNT_OF(keys)};
const struct option_list compat_variables = {variables, COUNT_OF(variables)};
