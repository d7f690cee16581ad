"""Optional search by meaning, with local ONNX models.

`choice` is light, and says whether the feature is on. The other modules need the `embeddings` extra.
"""
