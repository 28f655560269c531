"""The 3D convolutional networks that read lesion masks."""
