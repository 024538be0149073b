"""The Bash function that runs one task and writes its log, here or on a cluster's node."""

from shlex import quote

from lidkit.jobs.runners.request import Request

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# The traps make each shell outlast its command on TERM, so that the command can tidy up and the log gets
# its footer. Names start with an underscore because the command and path.sh see them.
_FUNCTION = """\
run_task() {{
  _log={log}
  _command={command}
  {number}
  trap : TERM
  printf '# %s\\n# Started at %s on %s\\n#\\n' "$_command" "$(date)" "$HOSTNAME" >"$_log" || return 1
  SECONDS=0
  (
    set --
    {setup}
    trap 'exit 143' TERM
    unset LIDKIT_SLOTS  # a runner inside this task must not wait for the task's own slot
    export {thread_limits}
    set -o pipefail
    eval "$_command"
  ) </dev/null >>"$_log" 2>&1
  _code=$? _ending=
  if ((_code > 128 && _code <= 192)); then _ending="; signal $((_code - 128))"; fi
  {{
    if [ -f "$_log" ] && [ -n "$(tail -c 1 "$_log")" ]; then echo; fi
    echo "# Accounting: time=$SECONDS threads={threads}"
    echo "# Ended (code $_code$_ending) at $(date), elapsed time $SECONDS seconds"
  }} >>"$_log"
  return $_code
}}
"""


def task_function(request: Request, setup: str = "") -> str:
    """Source that defines `run_task NUMBER`, which runs `setup` and the command, and returns its code."""
    name = request.identifier
    return _FUNCTION.format(
        log=quote(request.log_pattern),
        command=quote(request.command),
        number=f"_log=${{_log//{name}/$1}} _command=${{_command//{name}/$1}}" if name else "",
        setup=setup,
        threads=request.threads,
        thread_limits=" ".join(f"{variable}={request.threads}" for variable in THREAD_VARIABLES),
    )
