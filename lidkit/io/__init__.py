"""Files: audio, Kaldi archives, data directories, score tables and models."""
