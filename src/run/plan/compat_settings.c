/* The MCA keys and the variables with which other launchers are set up. */
#include "base/alloc.h"
#include "run/plan/cpu_list.h"
#include "run/plan/environment.h"
#include "run/plan/option_table.h"

#include <ctype.h>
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

static char *export_list(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    return variables_export_all(parser, &parser->options->environment, value, ";");
}

/* The other mappers are chosen by their own parameters. */
static char *set_mapper(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    if (strcmp(value, "seq") == 0)
        return parser_apply(parser, "map-by", value);
    if (*value == '^' || text_is_one_of(value, "round_robin|ppr|rank_file"))
        return NULL;
    return xasprintf("\"%s\" is not seq, round_robin, ppr or rank_file", value);
}

static char *set_plm(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    bool by_agent = text_is_one_of(value, "rsh|ssh") || (*value == '^' && strstr(value, "slurm"));
    if (by_agent)
        parser->options->starter = STARTER_AGENT;
    return NULL;
}

static char *set_physical(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    parser->options->map.binding.physical = text_is_true(value);
    return NULL;
}

/* Batch systems export their own name and their starter's arguments to every job. In an allocation
 * that starter is used anyway. */
static bool names_batch_system(const struct parser *parser)
{
    static const char *const keys[] = {"HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP",
                                       "I_MPI_HYDRA_BOOTSTRAP"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = environment_get(parser->environment, keys[i]);
        if (value && text_is_one_of(value, "ssh|rsh|fork"))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (environment_get(parser->environment, keys[i]))
            return true;
    }
    return false;
}

static char *set_launcher(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    if (text_is_one_of(value, "slurm|lsf|sge|pbs|pbsdsh"))
        return NULL;
    return parser_apply(parser, "launcher", value);
}

static char *set_launcher_part(struct parser *parser, const struct option *option,
                               const char *value)
{
    if (names_batch_system(parser) || strstr(value, "--external-launcher"))
        return NULL;
    return parser_apply(parser, option->detail ? "agent-args" : "agent", value);
}

static char *set_inheritance(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    return strcmp(value, "all") == 0 ? NULL : parser_apply(parser, "genvnone", NULL);
}

static char *set_per_host(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    parser->options->map.in_rounds = true;
    return parser_translate(parser,
                            strcmp(value, "all") == 0        ? "--map-by ppr:1:hwthread"
                            : strcmp(value, "allcores") == 0 ? "--map-by ppr:1:core"
                                                             : "-N $",
                            value);
}

static char *set_fabrics(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    bool tcp = text_is_one_of(value, "tcp|shm:tcp|tcp:tcp|sockets");
    return tcp ? parser_apply(parser, "btl", "shm,tcp") : NULL;
}

/* "[f0,0f]": a mask in hexadecimal for each rank. */
static char *pin_by_masks(struct parser *parser, const char *value)
{
    struct words masks = {0};
    struct buffer list = {0};
    words_split(&masks, value, "[], ");
    bool valid = masks.count > 0;
    for (size_t i = 0; i < masks.count && valid; i++) {
        const char *mask = masks.items[i] + (strncasecmp(masks.items[i], "0x", 2) ? 0 : 2);
        size_t digits = strlen(mask);
        size_t before = list.size;
        valid = strspn(mask, "0123456789abcdefABCDEF") == digits;
        for (size_t cpu = 0; cpu < 4 * digits; cpu++) {
            char digit[] = {mask[digits - 1 - cpu / 4], '\0'};
            if (strtoul(digit, NULL, 16) >> cpu % 4 & 1)
                buffer_printf(&list, "%s%zu", list.size > before ? "+" : i ? "," : "", cpu);
        }
        valid = valid && list.size > before;
    }
    char *error = valid ? parser_translate(parser, "--bind-to user:$", buffer_text(&list))
                        : xasprintf("\"%s\" is not a list of masks like [f0,0f]", value);
    buffer_free(&list);
    words_free(&masks);
    return error;
}

static char *pin_by_domain(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    if (*value == '[')
        return pin_by_masks(parser, value);
    const char *layout = value + strcspn(value, ":");
    if (!text_is_one_of(layout, "|:compact"))
        return xasprintf("the layout in \"%s\" is not supported (use --map-by)", value);

    char *size = xstrndup(value, (size_t)(layout - value));
    const char *threads = parser_variable(parser, "OMP_NUM_THREADS");
    char *policy = NULL;
    if (strcmp(size, "omp") == 0)
        policy = threads ? xasprintf("hwthread:%.*s", (int)strcspn(threads, ","), threads)
                         : xstrdup("none");
    else if (isdigit((unsigned char)*size))
        policy = xasprintf("hwthread:%s", size);
    else if (text_is_one_of(size, "cache1|cache2|cache3|cache"))
        policy = xasprintf("l%ccache", size[5] ? size[5] : '3');
    else if (strcmp(size, "auto") != 0)
        policy = xstrdup(strcmp(size, "node") == 0 ? "none" : size);
    char *error = policy ? parser_apply(parser, "bind-to", policy) : NULL;
    free(policy);
    free(size);
    return error;
}

/* Each CPU of a range is for one rank. */
static char *pin_by_list(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    if (text_is_one_of(value, "all|allcores"))
        return parser_apply(parser, "bind-to", value[3] ? "core" : "hwthread:1");
    struct buffer numbers = {0};
    struct buffer list = {0};
    bool valid = cpu_list_parse(value, &numbers);
    for (struct reader left = reader_of(numbers.data, numbers.size); left.size;)
        buffer_printf(&list, "%s%u", list.size ? "," : "", get_u32(&left));
    char *error = valid ? parser_translate(parser, "--bind-to user:$", buffer_text(&list))
                        : xasprintf("\"%s\" is not all, allcores or a list like 0,4-7", value);
    buffer_free(&numbers);
    buffer_free(&list);
    return error;
}

static const struct option keys[] = {
    {.help = "MCA keys for hosts and placement"},
    MEANS("orte_default_hostfile prte_default_hostfile", "FILE", "--default-hostfile $"),
    MEANS("rmaps_base_mapping_policy rmaps_base_schedule_policy rmaps_default_mapping_policy mapby",
          "POLICY", "--map-by $"),
    MEANS("rmaps_base_ranking_policy rmaps_default_ranking_policy rankby", "ORDER", "--rank-by $"),
    MEANS("hwloc_base_binding_policy hwloc_default_binding_policy bindto", "PART", "--bind-to $"),
    {"rmaps", "MAPPER", set_mapper, 0, "with seq, --map-by seq"},
    MEANS("orte_rankfile rmaps_rank_file_path", "FILE", "--rankfile $"),
    {"rmaps_rank_file_physical", "1", set_physical, 0,
     "a rankfile has the system's numbers of CPUs"},
    MEANS("rmaps_base_pattern rmaps_ppr_pattern", "N:PART", "--map-by ppr:$"),
    MEANS("rmaps_base_n_pernode rmaps_ppr_n_pernode", "N", "-N $"),
    MEANS("rmaps_base_n_persocket rmaps_ppr_n_persocket", "N", "-npersocket $"),
    MEANS("rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "N", "--map-by :PE=$"),
    MEANS("hwloc_base_cpu_list hwloc_base_cpu_set hwloc_base_slot_list hwloc_default_cpu_list",
          "CORES", "--cpu-list $"),
    IF_TRUE("rmaps_base_pernode rmaps_ppr_pernode", "-N 1"),
    IF_TRUE("rmaps_base_bynode", "--map-by node"),
    IF_TRUE("rmaps_base_byslot", "--map-by slot"),
    IF_TRUE("rmaps_base_bycore", "--map-by core"),
    IF_TRUE("hwloc_base_bind_to_core", "--bind-to core"),
    IF_TRUE("hwloc_base_bind_to_socket", "--bind-to package"),
    IF_TRUE("hwloc_base_use_hwthreads_as_cpus hwloc_use_hwthreads_as_cpus", "--use-hwthread-cpus"),
    IF_TRUE("rmaps_base_oversubscribe", "--oversubscribe"),
    IF_TRUE("rmaps_base_no_oversubscribe", "--nooversubscribe"),
    IF_TRUE("rmaps_base_no_schedule_local", "--nolocal"),
    IF_FALSE("rmaps_base_inherit rmaps_default_inherit", "--map-by :NOINHERIT"),
    IF_TRUE("hwloc_base_report_bindings", "--report-bindings"),
    IF_TRUE("rmaps_base_display_map rmaps_base_display_devel_map", "--display-map"),
    IF_TRUE("orte_display_alloc orte_display_devel_alloc ras_base_display_alloc",
            "--display-allocation"),
    MEANS("display", "LIST", "--display $"),
    IF_TRUE("orte_do_not_launch", "--do-not-launch"),
    IGNORED("orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames", "VALUE",
            "names are used as they are given"),
    ONLY("orte_set_default_slots prte_set_default_slots", "cores",
         "use --use-hwthread-cpus, or give the slots in the hostfile"),
    ONLY("hwloc_base_mem_alloc_policy hwloc_default_mem_alloc_policy", "none",
         "put numactl before the program"),
    REFUSED("orte_default_dash_host prte_default_dash_host", "LIST",
            "use --host or --default-hostfile"),
    ONLY("orte_allocation_required prte_allocation_required", "0|false",
         "test for the batch system's variables in the script"),
    ONLY("orte_max_vm_size prte_max_vm_size", "-1", "use -n or --host"),
    REFUSED("hwloc_base_topo_file hwloc_use_topo_file", "FILE", "export HWLOC_XMLFILE"),
    REFUSED("rmaps_dist_device", "DEVICE", "use --cpu-list with the cores near the device"),

    {.help = "MCA keys for the launch"},
    {"plm_rsh_agent plm_ssh_agent pls_rsh_agent orte_rsh_agent", "COMMAND", set_first_agent, 0,
     "--agent, with the first of \"a : b\""},
    MEANS("plm_rsh_args plm_ssh_args", "WORDS", "--agent-args $"),
    MEANS("plm_rsh_num_concurrent plm_ssh_num_concurrent pls_rsh_num_concurrent", "N",
          "--fanout $"),
    IF_TRUE("plm_rsh_no_tree_spawn plm_ssh_no_tree_spawn", "--no-tree"),
    {"plm", "NAME", set_plm, 0, "with rsh, ssh or ^slurm, use the agent in an allocation too"},
    ONLY("plm_slurm_args", "--external-launcher", "set srun's own SLURM_* variables"),
    MEANS("orte_startup_timeout", "SECONDS", "--launch-timeout $"),
    MEANS("odls_base_sigkill_timeout", "SECONDS", "--grace $"),
    IF_TRUE("orte_debug orte_debug_daemons orte_report_launch_progress", "-v"),
    REFUSED("opal_set_max_sys_limits prte_set_max_sys_limits", "LIMITS",
            "use ulimit before mpirun"),
    REFUSED("plm_rsh_pass_libpath plm_ssh_pass_libpath", "FOLDERS", "use -x LD_LIBRARY_PATH"),
    {"mca_base_env_list", "KEY[=VALUE];...", export_list, 0, "-x, for each"},
    REFUSED("mca_base_env_list_delimiter", "CHARACTER", "use -x for each variable"),
    REFUSED("mca_base_param_files mca_param_files mca_base_param_file_prefix "
            "mca_base_envar_file_prefix",
            "FILES", "use --tune, or export OMPI_MCA_mca_base_param_files"),
    REFUSED("orte_launch_agent prte_launch_agent", "COMMAND",
            "use --agent, or put a wrapper before the program"),
    REFUSED("orte_fork_agent odls_base_exec_agent", "COMMAND",
            "put the wrapper before the program"),
    IGNORED("oob oob_* routed routed_* prte_if_include prte_if_exclude", "VALUE",
            "daemons talk through the agent"),
    IGNORED("orte_tmpdir_base prte_tmpdir_base", "FOLDER", "a job has no session folder"),
    IGNORED("orte_base_help_aggregate mca_base_component_show_load_errors mpi_warn_on_fork "
            "opal_warn_on_missing_libcuda btl_base_warn_component_unused btl_openib_warn_*",
            "VALUE", "Skiff has no such warnings"),

    {.help = "MCA keys for transports"},
    {"btl", "LIST", apply_btl, 0, "--btl, with the nearest to what only Open MPI has"},
    {"pml", "NAME", apply_pml, 0, "with ucx or cm, use the fastest transport whatever btl says"},
    MEANS("btl_tcp_if_include", "LIST", "--tcp-include $"),
    MEANS("btl_tcp_if_exclude", "LIST", "--tcp-exclude $"),
    {"btl_tcp_port_min_v4", "PORT", set_port, FIELD(port_first), "the first of --tcp-ports"},
    {"btl_tcp_port_range_v4", "N", set_port, FIELD(port_count), "the number of them"},
    MEANS("btl_openib_if_include", "DEVICES", "--verbs-device $"),
    MEANS("btl_openib_ib_service_level", "N", "--verbs-level $"),
    MEANS("btl_openib_pkey", "KEY", "--verbs-pkey $"),
    REFUSED("btl_openib_if_exclude btl_openib_gid_index btl_openib_ipaddr_*", "VALUE",
            "use --verbs-device DEVICE:PORT:GID"),
    IGNORED("mtl osc spml coll coll_hcoll_enable coll_ucc_enable btl_openib_allow_ib "
            "opal_common_ucx_opal_mem_hooks",
            "VALUE", "it chooses among Open MPI's components"),
    IGNORED("btl_vader_single_copy_mechanism btl_sm_single_copy_mechanism smsc", "VALUE",
            "ranks find out what works"),
    IGNORED("mpi_yield_when_idle", "VALUE", "ranks yield when they share CPUs"),

    {.help = "MCA keys for output, signals and failures"},
    IF_TRUE("orte_tag_output prte_tag_output", "--tag-output"),
    IF_TRUE("orte_timestamp_output prte_timestamp_output", "--timestamp-output"),
    IF_TRUE("iof_base_redirect_app_stderr_to_stdout", "--merge-stderr-to-stdout"),
    MEANS("orte_output_filename", "FOLDER", "--output-filename $"),
    ONLY("orte_xml_output prte_xml_output", "0|false", "use --tag-output"),
    REFUSED("orte_xml_file", "FILE", "use --output-filename"),
    REFUSED("orte_xterm prte_xterm", "RANKS", "put xterm -e before the program"),
    MEANS("ess_base_forward_signals", "LIST", "--forward-signals $"),
    {"orte_abort_on_non_zero_status prte_abort_on_non_zero_status state_base_error_non_zero_exit",
     "0", apply_opposite, FIELD(survival.bad_status), "go on when a rank exits with a status"},
    {"orte_allowed_exit_without_sync prte_allowed_exit_without_sync", "1", apply_truth,
     FIELD(survival.no_finalize), "let a rank exit without MPI_Finalize"},
    IF_TRUE("orte_enable_recovery prte_enable_recovery state_base_recoverable", "--keep-going"),
    IF_TRUE("orte_report_child_jobs_separately prte_report_child_jobs_separately",
            "--report-child-jobs-separately"),
    ONLY("orte_max_restarts prte_max_restarts", "0", "use --keep-going: no rank is restarted"),
    MEANS("mpi_initial_errhandler", "HANDLER", "--initial-errhandler $"),
};

/* Where two rows disagree, the later wins. */
static const struct option variables[] = {
    {.help = "Hydra's and Intel MPI's variables"},
    MEANS("I_MPI_HYDRA_HOST_FILE HYDRA_HOST_FILE", "FILE", "--default-hostfile $"),
    {"I_MPI_PERHOST", "N|all|allcores", set_per_host, 0, "-N"},
    MEANS("HYDRA_MAPPING", "POLICY", "--map-by $"),
    MEANS("HYDRA_BINDING", "PART", "--bind-to $"),
    ONLY("HYDRA_MEMBIND", "none|firsttouch", "put numactl before the program"),
    {"I_MPI_HYDRA_BOOTSTRAP HYDRA_BOOTSTRAP HYDRA_LAUNCHER", "KIND", set_launcher, 0,
     "-launcher, unless it names a batch system"},
    {"I_MPI_HYDRA_BOOTSTRAP_EXEC HYDRA_BOOTSTRAP_EXEC HYDRA_LAUNCHER_EXEC", "COMMAND",
     set_launcher_part, false, "--agent, likewise"},
    {"I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS HYDRA_LAUNCH_EXTRA_ARGS HYDRA_LAUNCHER_EXTRA_ARGS",
     "WORDS", set_launcher_part, true, "--agent-args, likewise"},
    {"I_MPI_HYDRA_ENV HYDRA_ENV", "all|none", set_inheritance, 0, "with none, -genvnone"},
    IF_TRUE("I_MPI_HYDRA_DEBUG HYDRA_DEBUG", "-v"),
    IF_TRUE("HYDRA_TOPO_DEBUG", "--report-bindings"),
    MEANS("I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT", "SECONDS", "--timeout $"),
    MEANS("I_MPI_JOB_STARTUP_TIMEOUT", "SECONDS", "--launch-timeout $"),
    MEANS("MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE HYDRA_IFACE", "NAME", "--tcp-include $"),
    MEANS("I_MPI_PORT_RANGE MPICH_PORTRANGE MPICH_PORT_RANGE MPIR_CVAR_PORT_RANGE "
          "MPIR_CVAR_CH3_PORT_RANGE",
          "FIRST:LAST", "--tcp-ports $"),
    {"I_MPI_FABRICS I_MPI_OFI_PROVIDER", "NAME", set_fabrics, 0, "with tcp, --btl shm,tcp"},
    IF_TRUE("I_MPI_FAULT_CONTINUE", "--keep-going"),
    REFUSED("I_MPI_JOB_TIMEOUT_SIGNAL I_MPI_JOB_ABORT_SIGNAL", "SIGNAL",
            "ranks get SIGTERM, and SIGKILL after --grace"),
    REFUSED("I_MPI_GTOOL", "TOOL", "put the tool before the program"),
    REFUSED("HYDRA_CONFIG_FILE", "FILE", "use -configfile"),

    {.help = "Intel MPI's variables for binding, unless something else speaks of it"},
    {"I_MPI_PIN_PROCESSOR_LIST", "CPUS|all|allcores", pin_by_list, 0,
     "bind each rank to the next of these"},
    {"I_MPI_PIN_DOMAIN", "auto|omp|N|PART|[MASKS]", pin_by_domain, 0,
     "bind each rank to so many CPUs, or to such a part"},
    IF_FALSE("I_MPI_PIN", "--bind-to none"),
    ONLY("I_MPI_PIN_ORDER", "compact|bunch|range", "use --map-by"),
    REFUSED("I_MPI_PIN_CELL", "UNIT", "use --bind-to"),
    REFUSED("I_MPI_PIN_PROCESSOR_EXCLUDE_LIST", "CPUS", "use --cpu-list with the others"),

    {.help = "Skiff's variables"},
    MEANS("SKIFF_AGENT", "COMMAND", "--agent $"),
    MEANS("MPIEXEC_TIMEOUT", "SECONDS", "--timeout $"),
    MEANS("MPIEXEC_PORTRANGE MPIEXEC_PORT_RANGE", "FIRST:LAST", "--tcp-ports $"),
    MEANS("MPIEXEC_UNIVERSE_SIZE", "N", "--universe-size $"),
};

const struct option_list compat_keys = {keys, COUNT_OF(keys)};
const struct option_list compat_variables = {variables, COUNT_OF(variables)};
