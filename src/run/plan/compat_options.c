/* The options of other launchers that are not Skiff's own. */
#include "base/alloc.h"
#include "run/plan/option_table.h"

#include <string.h>
#include <unistd.h>

/* Open MPI 5's "map,bind:parseable". */
static char *display(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    struct words words = {0};
    words_split(&words, value, ",:");
    char *error = words.count ? NULL : xstrdup("the value is empty");
    for (size_t i = 0; i < words.count && !error; i++) {
        const char *word = words.items[i];
        if (strncasecmp(word, "map", 3) == 0)
            parser->options->display_map = true;
        else if (strncasecmp(word, "bind", 4) == 0)
            parser->options->report_bindings = true;
        else if (strncasecmp(word, "all", 3) == 0)
            parser->options->display_allocation = true;
        else
            error = xasprintf("\"%s\" is not supported (use map, bindings or allocation; lstopo "
                              "shows a topology)",
                              word);
    }
    words_free(&words);
    return error;
}

/* It is a list for Hydra, and a file for Intel MPI. */
static char *set_machines(struct parser *parser, const struct option *option, const char *value)
{
    (void)option;
    bool is_file = strchr(value, '/') || access(value, F_OK) == 0;
    return parser_apply(parser, is_file ? "hostfile" : "host", value);
}

static char *set_universe(struct parser *parser, const struct option *option, const char *value)
{
    if (!text_is_one_of(value, "SYSTEM|INFINITE"))
        return option_set_count(parser, option, value);
    parser->options->universe_size = 0;
    return NULL;
}

static const struct option rows[] = {
    {.help = "Open MPI's options for placement"},
    MEANS("-npernode", "N", "-N $"),
    MEANS("-pernode", NULL, "-N 1"),
    {"-npersocket", "N", apply_quota, LEVEL_PACKAGE, "put N ranks on each package"},
    MEANS("--ppr", "N:PART", "--map-by ppr:$"),
    MEANS("-bynode", NULL, "--map-by node"),
    MEANS("-byslot", NULL, "--map-by slot"),
    MEANS("-bycore", NULL, "--map-by core"),
    MEANS("-bysocket", NULL, "--map-by package"),
    MEANS("--mapby", "POLICY", "--map-by $"),
    MEANS("--rankby", "ORDER", "--rank-by $"),
    MEANS("--bindto", "PART", "--bind-to $"),
    MEANS("--bind-to-core", NULL, "--bind-to core"),
    MEANS("--bind-to-socket", NULL, "--bind-to package"),
    MEANS("--bind-to-none", NULL, "--bind-to none"),
    MEANS("--cpus-per-proc --cpus-per-rank", "N", "--map-by :PE=$"),
    MEANS("--cpu-set --slot-list", "CORES", "--cpu-list $"),
    {"--display", "map,bindings,allocation", display, 0, "say any of these"},
    MEANS("--display-devel-map --display-diffable-map --output-proctable", NULL, "--display-map"),
    {"--display-allocation --display-devel-allocation", NULL, option_set_flag,
     FIELD(display_allocation), "list the hosts and their slots"},
    {"--do-not-launch", NULL, option_set_flag, FIELD(dry_run),
     "place the ranks, say where, and run true(1) in each"},
    IGNORED("--hetero-nodes --uniform-nodes", NULL, "each host reads its own topology"),
    REFUSED("--display-topo", NULL, "run lstopo as the program, or use --report-bindings"),
    REFUSED("-cf --cartofile", "FILE", "use --rankfile"),
    REFUSED("--add-host --add-hostfile", "HOSTS", "use --host or --hostfile"),
    REFUSED("--max-vm-size", "N", "use -n or --host: only hosts that get ranks are contacted"),
    REFUSED("--soft", "COUNTS", "use -n"),
    REFUSED("--arch", "NAME", "use --host to choose the hosts"),
    REFUSED("--file", "FILE", "use --app"),

    {.help = "Open MPI's options for parameters and variables"},
    {"-gmca --omca --gomca --prtemca", "KEY VALUE", apply_mca, 0, "the same as --mca"},
    IGNORED("--pmixmca --gpmixmca", "KEY VALUE", "there is no PMIx"),
    {"--tune -am --amca", "FILES", apply_mca_files, 0, "read MCA parameters and -x from FILES"},
    MEANS("--set-env", "KEY=VALUE", "-x $"),
    {"--unset-env", "KEY", apply_withhold, SCOPE_FIRST_IS_JOB, "do not pass this variable on"},
    {"--prepend-env", "KEY[:] VALUE", apply_prepend, SCOPE_FIRST_IS_JOB,
     "add to the front of a variable"},
    {"--append-env", "KEY[:] VALUE", apply_append, SCOPE_FIRST_IS_JOB, "add to its end"},
    IGNORED("--fwd-environment", NULL, "variables are passed on anyway"),
    REFUSED("--index-argv-by-rank", NULL, "read OMPI_COMM_WORLD_RANK in the program"),
    REFUSED("--set-cwd-to-session-dir", NULL, "use --wdir"),
    REFUSED("--pset", "NAME", "split mpi://WORLD by MPI_APPNUM"),
    {"--initial-errhandler", "HANDLER", apply_errhandler, 0,
     "start with mpi_errors_return, or another of the standard's"},
    IGNORED("--memory-alloc-kinds", "KINDS",
            "it is a request, and only the host's memory is served"),
    IGNORED("--gpu-support", "VALUE", "only the host's memory is served"),

    {.help = "Open MPI's options for the launch"},
    MEANS("--spawn-timeout", "SECONDS", "--launch-timeout $"),
    MEANS("-d --debug-devel --debug-daemons --debug-daemons-file --show-progress", NULL, "-v"),
    IGNORED("--allow-run-as-root", NULL, "root may always run"),
    IGNORED("-q --quiet --no-aggregate-help --no-ready-msg -p --parsable --parseable", NULL,
            "mpirun says only what is wrong"),
    IGNORED("--prefix --pmix-prefix --app-pmix-prefix", "FOLDER",
            "mpirun brings itself and its library"),
    IGNORED("--noprefix --no-app-prefix", NULL, "the same"),
    IGNORED("--tmpdir", "FOLDER", "a job has no session folder"),
    IGNORED("--personality", "NAME", "all launchers' options are understood"),
    IGNORED("--leave-session-attached", NULL, "daemons stay attached anyway"),
    IGNORED("--novm", NULL, "only hosts that get ranks are contacted"),
    IGNORED("--do-not-resolve --fwd-mpirun-port --use-regexp --enable-instant-on-support --set-sid",
            NULL, "it tunes Open MPI's daemons"),
    IGNORED("--report-state-on-timeout --get-stack-traces", NULL,
            "--timeout always says what the ranks wait for"),
    IGNORED("--ompi-server", "URI", "ports and names need no server; see skiff-dynamic(7)"),
    REFUSED("--launch-agent", "COMMAND", "use --agent, or put a wrapper before the program"),
    REFUSED("--dvm --hnp --system-server --singleton --keepalive --report-uri --report-events",
            NULL, "there is no server to share: run each job with its own mpirun"),
    REFUSED("--debug --debugger --tv --stop-on-exec --stop-in-init --stop-in-app", NULL,
            "put gdb before the program; -v tells of the launch"),
    REFUSED("--display-comm --display-comm-finalize", NULL,
            "mpirun --check shows the transport between each pair of hosts"),

    {.help = "Hydra's options", .detail = HYDRA_ORDER},
    MEANS("-hosts -hostlist -machines -machinelist", "LIST", "--host $"),
    {"-machine", "LIST|FILE", set_machines, 0, "--host, or --hostfile if there is such a file"},
    MEANS("-f", "FILE", "--hostfile $"),
    MEANS("-configfile", "FILE", "--app $"),
    MEANS("-ppn", "N", "-N $"),
    MEANS("-skip-launch-node", NULL, "--nolocal"),
    MEANS("-binding", "PART", "--bind-to $"),
    {"-usize", "N", set_universe, FIELD(universe_size),
     "--universe-size; SYSTEM and INFINITE leave the default"},
    {"-genv", "KEY VALUE", apply_assignment, SCOPE_JOB,
     "give the ranks a variable; KEY=VALUE works too"},
    {"-genvlist", "KEYS", apply_export_only, SCOPE_JOB, "pass on only these variables"},
    {"-genvnone", NULL, apply_withhold, SCOPE_JOB, "pass on none"},
    {"-env", "KEY VALUE", apply_assignment, SCOPE_PROGRAM, "-genv, for one program"},
    {"-envlist", "KEYS", apply_export_only, SCOPE_PROGRAM, "-genvlist, for one program"},
    {"-envnone", NULL, apply_withhold, SCOPE_PROGRAM, "-genvnone, for one program"},
    {"-genvall", NULL, apply_export_every, SCOPE_JOB,
     "pass on all variables, which is the default"},
    {"-envall", NULL, apply_export_every, SCOPE_PROGRAM, "the same, for one program"},
    MEANS("-iface", "NAME", "--tcp-include $"),
    MEANS("-enable-x", NULL, "--agent-args -X"),
    MEANS("-info", NULL, "--version"),
    IGNORED("-disable-x", NULL, "X is not forwarded unless ssh is set up to"),
    IGNORED("-demux -topolib", "NAME", "it tunes Hydra's daemons"),
    IGNORED("-pmi-port", NULL, "ranks find their daemon behind any wrapper"),
    IGNORED("-hybrid-hosts", NULL, "hosts need not share their paths anyway"),
    IGNORED("-localhost", "NAME", "no daemon calls back"),
    IGNORED("-disable-hostname-propagation -enable-hostname-propagation", NULL,
            "ranks publish addresses, not names"),
    IGNORED("-nameserver", "HOST:PORT", "names need no server; see skiff-dynamic(7)"),
    ONLY("-membind", "none|firsttouch", "put numactl before the program"),
    ONLY("-g -gpus-per-proc -gpu-subdevs-per-proc", "AUTO",
         "choose the device in a wrapper, by MPI_LOCALRANKID"),
    REFUSED("-order-nodes", "ORDER", "sort the hostfile"),
    REFUSED("-rankmap", "MAP", "use --map-by seq or --rankfile"),

    {.help = "Intel MPI's options", .detail = HYDRA_ORDER},
    MEANS("-perhost -grr", "N", "-N $"),
    MEANS("-rr", NULL, "-N 1"),
    MEANS("-gwdir", "FOLDER", "--wdir $"),
    MEANS("-gpath", "FOLDERS", "--path $"),
    MEANS("-print-rank-map", NULL, "--display-map"),
    IGNORED("-ib -IB -rdma -RDMA -dapl -DAPL -psm -PSM -psm2 -PSM2 -ofi -OFI", NULL,
            "the fastest transport is used anyway"),
    {"-genvexcl", "KEYS", apply_withhold, SCOPE_JOB, "do not pass these variables on"},
    {"-envexcl", "KEYS", apply_withhold, SCOPE_PROGRAM, "the same, for one program"},
    IGNORED("-branch-count -pmi-connect", "VALUE", "it tunes Hydra's daemons"),
    IGNORED("-pmi-aggregate -pmi-noaggregate -cleanup -noconf -silent-abort", NULL, "the same"),
    REFUSED("-genvuser -envuser", NULL, "use -genvlist or -genvexcl"),
    REFUSED("-umask", "MASK", "run sh -c 'umask MASK; exec PROGRAM'"),
    REFUSED("-localonly", NULL, "use --host localhost:N"),
    REFUSED("-hosts-group", "LIST", "use --host, which takes ranges too"),
    REFUSED("-gdb -gdba -gtool -gtoolfile", NULL, "put the tool before the program"),
    REFUSED(
        "-trace -trace-pt2pt -trace-collectives -trace-imbalance -check_mpi -check-mpi -aps -mps",
        NULL, "use --profile, or load a PMPI tool with -x LD_PRELOAD"),
    REFUSED("-ilp64", NULL, "use the large-count functions, such as MPI_Send_c"),

    {.help = "Open MPI's options for output"},
    {"--output", "tag,timestamp,dir=FOLDER,...", apply_output, 0,
     "mark lines, or write them to files; see skiff-compat(7)"},
    MEANS("--output-directory", "FOLDER", "--output-filename $"),
    {"--report-pid", "FILE|-|+", option_set_text, FIELD(output.pid_file),
     "write mpirun's pid to FILE, stdout or stderr"},
    IGNORED("--stream-buffering", "MODE", "lines are passed on as they are written"),
    REFUSED("--xml --xml-file", NULL, "--tag-output marks each line with its rank and stream"),
    REFUSED("--xterm", "RANKS", "put xterm -e before the program"),

    {.help = "Open MPI's options for signals and failures"},
    {"--forward-signals", "LIST|none", apply_forward_signals, 0,
     "warnings are passed on anyway, unless this is none"},
    MEANS("--enable-recovery --continuous", NULL, "--keep-going"),
    {"--disable-recovery", NULL, apply_no_recovery, 0, "undo that"},
    {"--report-child-jobs-separately", NULL, option_set_flag, FIELD(survival.of_children),
     "let a spawned job's failure end only that job"},
    {"--runtime-options --rtos", "LIST", apply_runtime_options, 0,
     "recoverable, error-nonzero-status=false, timeout=TIME and the like"},
    ONLY("--max-restarts", "0", "no rank is restarted; --keep-going lets the others go on"),
    ONLY("--with-ft", "no", "there is no ULFM; with --keep-going, calls return errors"),

    {.help = "Hydra's options for output and failures", .detail = HYDRA_ORDER},
    {"-prepend-pattern", "PATTERN", apply_output_prefix, 0,
     "start lines with this; %r is the rank and %h the host"},
    {"-outfile-pattern -outfile", "PATTERN", apply_output_file, STREAM_OUT,
     "send stdout to such files instead"},
    {"-errfile-pattern -errfile", "PATTERN", apply_output_file, STREAM_ERROR,
     "the same for stderr"},
    {"-output-from", "RANK", apply_output_from, 0, "show only this rank's output"},
    {"-print-all-exitcodes", NULL, option_set_flag, FIELD(output.exit_codes),
     "end with each rank's wait status"},
    IGNORED("-ordered-output", NULL, "lines never mix"),
    MEANS("-disable-auto-cleanup", NULL, "--keep-going"),
    MEANS("-enable-auto-cleanup", NULL, "--disable-recovery"),
};

const struct option_list compat_options = {rows, COUNT_OF(rows)};
