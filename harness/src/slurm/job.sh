#!/bin/sh
# One task of a job array. Everything that varies comes as an argument, so that none of it is read
# as shell or as an #SBATCH line: the array's folder, and then the command.
task="$1/$SLURM_ARRAY_TASK_ID"
shift
# When the job is cancelled, the command gets the signal too, and is given time to clean up.
trap : TERM
"$@" --cells "$task/cells.txt" --out "$task" >"$task/log.txt" 2>&1
# Gates are judged on the whole run, so a job has succeeded if it wrote its results.
test -f "$task/results.json"
