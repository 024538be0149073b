# shellcheck shell=bash
# Where the jobs run. Edit this one line; docs/clusters.md has the details.
export cmd="utils/run.py"

# export cmd="utils/run.py --max-jobs-run 2"   # this machine, two tasks of a step at a time
# export cmd="utils/slurm.py"                  # Slurm, set up in conf/slurm.conf
# export cmd="utils/slurm.py -p cpu --mem 4G"  # ... in one partition, with at least 4 GB a task
# export cmd="utils/sge.py"                    # Grid Engine, set up in conf/queue.conf
# export cmd="utils/sge.py -q all.q"           # ... in one queue
