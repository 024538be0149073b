"""A pretrained speech encoder as a front end. Whisper runs on ONNX Runtime, and the wav2vec2 family on torch."""
