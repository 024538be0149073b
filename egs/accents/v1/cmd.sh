# shellcheck shell=bash source=cmd.sh
# Jobs run where the top folder's cmd.sh says. For this recipe alone, add a line such as: export cmd="utils/slurm.py"
. "$(dirname "${BASH_SOURCE[0]:-$0}")/../../../cmd.sh"
