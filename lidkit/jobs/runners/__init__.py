"""Kaldi's job runners: on this machine, on Slurm and on Grid Engine."""
